"""HyperNEAT: neat-python evolves CPPNs, and each paints the weights of a substrate."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import neat
import numpy as np

from surprise_monitor.gait.learners.base import Learner, Search
from surprise_monitor.gait.substrates import LARGEST_WEIGHT, link_ends
from surprise_monitor.gait.trial import CENTIMETRES

# The values in the authors' code.
BIAS = 0.3
THRESHOLD_STEP = 0.3  # by which the threshold between species moves toward the wanted number
LARGEST_EXPONENT = 900  # of a fitness; a float overflows at 1024
# These take arrays, so one pass through a CPPN paints every link.
FUNCTIONS = {
    "bipolar": lambda x: np.tanh(x / 2),
    "sine": lambda x: np.sin(x),
    "bell": lambda x: np.exp(-np.square(x)),
    "linear": lambda x: np.clip(x, -3, 3) / 3,
}


class HyperNeat(Learner):
    """A point is a substrate's weights. After damage, the population goes on evolving."""

    _population: Any = None

    def search(self, start: np.ndarray) -> Search:
        if self._population is None:
            self._random = random.Random(self.seed).getstate()
            with self._own_random():
                self._population = neat.Population(self._config())
        population, size = self._population, self.options.population
        while True:
            for genome in population.population.values():
                genome.fitness = self._fitness((yield self._paint(genome)))
            surplus = len(population.species.species) - max(round(size**0.5), 2)
            species = population.config.species_set_config
            species.compatibility_threshold = max(
                species.compatibility_threshold + THRESHOLD_STEP * np.sign(surplus), THRESHOLD_STEP
            )
            with self._own_random():
                population.run(lambda *_: None, 1)

    def _fitness(self, centimetres: float) -> float:
        """The draft's 2^(d^2), with d in metres, goes with its closed substrate."""
        if self.options.substrate == "closed":
            return 2 ** min((centimetres / CENTIMETRES) ** 2, LARGEST_EXPONENT)
        return centimetres

    @contextmanager
    def _own_random(self) -> Iterator[None]:
        """neat-python draws from the global generator."""
        others = random.getstate()
        random.setstate(self._random)
        try:
            yield
        finally:
            self._random = random.getstate()
            random.setstate(others)

    def _config(self) -> Any:
        parts = (
            neat.DefaultGenome,
            neat.DefaultReproduction,
            neat.DefaultSpeciesSet,
            neat.DefaultStagnation,
        )
        config = neat.Config(*parts, str(Path(__file__).with_suffix(".ini")))
        config.pop_size = self.options.population
        for name, function in FUNCTIONS.items():
            config.genome_config.add_activation(name, function)
        return config

    def _paint(self, genome: Any) -> np.ndarray:
        config, ends = self._population.config, link_ends(self.options.substrate)
        for output in config.genome_config.output_keys:
            genome.nodes[output].activation = "bipolar"
        outputs = neat.nn.FeedForwardNetwork.create(genome, config).activate([*ends, BIAS])
        return LARGEST_WEIGHT * np.concatenate([np.broadcast_to(o, len(ends[0])) for o in outputs])
