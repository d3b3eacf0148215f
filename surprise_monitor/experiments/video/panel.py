"""The graph's half of each frame. It is drawn twice in all, and then only cut and pasted."""

from __future__ import annotations

import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from surprise_monitor.experiments.video.clip import STATUSES, Clip

WIDTH, HEIGHT = 960, 1080  # half of a Full HD frame
MARKER = (255, 0, 255)
_BANNER, _READOUT = slice(0, 110), slice(110, 180)
_STALE_SECONDS = 0.5  # an older step's numbers are not shown
_COLOURS = ("#2e7d4f", "#c62828", "#b26a00")


def draw_figure(clip: Clip) -> Figure:
    figure = Figure(figsize=(WIDTH / 100, HEIGHT / 100), dpi=100)
    top, bottom = figure.subplots(2, sharex=True)
    figure.subplots_adjust(0.125, 0.075, 0.96, 0.79, hspace=0.08)
    for axes, values, label in (
        (top, clip.surprise, "surprise (nats)"),
        (bottom, clip.score, "score"),
    ):
        axes.plot(clip.times, values, color="#1f5fa8", linewidth=2)
        axes.set_ylabel(label, fontsize=18)
        axes.tick_params(labelsize=15)
        for start, end in clip.windows:
            axes.axvspan(
                start, min(end, clip.times[-1]), color="tab:orange", alpha=0.25, linewidth=0
            )
    bottom.axhline(1, color="#c62828", linestyle="--", label="alarm level")
    bottom.legend(fontsize=15, loc="upper left")
    bottom.set_xlabel("time (s)", fontsize=18)
    bottom.set_xlim(clip.times[0], clip.times[-1] + 1e-6)
    top.set_title(clip.title, fontsize=20, parse_math=False)
    return figure


class Panel:
    def __init__(self, clip: Clip) -> None:
        self._clip, figure = clip, draw_figure(clip)
        canvas, pictures = FigureCanvasAgg(figure), []
        for opacity in (1.0, 0.15):
            for axes in figure.axes:
                axes.lines[0].set_alpha(opacity)
            canvas.draw()
            pictures.append(np.array(canvas.buffer_rgba())[..., :3].copy())
        self._past, self._future = pictures
        top, bottom = (axes.bbox for axes in figure.axes)
        self._columns, self._rows = (
            (top.x0, top.x1),
            slice(HEIGHT - int(top.y1), HEIGHT - int(bottom.y0)),
        )
        font_file = font_manager.findfont("DejaVu Sans")
        self._small, large = (ImageFont.truetype(font_file, size) for size in (30, 56))
        self._banners = [
            _text(_BANNER, *pair, large, "white") for pair in zip(STATUSES, _COLOURS, strict=True)
        ]

    def column(self, time: float) -> int:
        return round(np.interp(time, self._clip.times[[0, -1]], self._columns))

    def draw(self, time: float, step: int, out: np.ndarray) -> None:
        clip, column = self._clip, self.column(time)
        out[:, :column], out[:, column:] = self._past[:, :column], self._future[:, column:]
        out[self._rows, column - 1 : column + 2] = MARKER
        out[_BANNER] = self._banners[clip.status(time)]
        scored = not np.isnan(clip.score[step]) and time - clip.times[step] < _STALE_SECONDS
        values = f"surprise {clip.surprise[step]:.1f}    score {clip.score[step]:.2f}"
        colour = "#c62828" if clip.score[step] >= 1 else "black"
        line = f"{time:.2f} s    {values if scored else 'not scored'}"
        out[_READOUT] = _text(_READOUT, line, "white", self._small, colour)


def _text(
    rows: slice, text: str, ground: str, font: ImageFont.FreeTypeFont, ink: str
) -> np.ndarray:
    image = Image.new("RGB", (WIDTH, rows.stop - rows.start), ground)
    ImageDraw.Draw(image).text((WIDTH / 2, image.height / 2), text, ink, font, "mm")
    return np.asarray(image)
