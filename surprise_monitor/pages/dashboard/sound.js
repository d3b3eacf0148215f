// The sound is a tone that a slow square wave turns on and off, so it needs no timer, which a hidden tab would hold up.
const TONES = { anomaly: { pitch: 880, beats: 4 }, blind: { pitch: 330, beats: 0.5 } }; // in Hz
const VOLUME = 0.4;

const sound = {
  wanted: false,

  // A browser allows sound only after a press.
  toggle() {
    if (!sound.context) {
      const context = new AudioContext(), gate = new GainNode(context, { gain: 0.5 });
      const tone = new OscillatorNode(context, { type: "triangle" }), beat = new OscillatorNode(context, { type: "square" });
      const output = new GainNode(context, { gain: 0 });
      beat.connect(new GainNode(context, { gain: 0.5 })).connect(gate.gain);
      tone.connect(gate).connect(output).connect(context.destination);
      tone.start();
      beat.start();
      Object.assign(sound, { context, tone, beat, output });
    }
    sound.wanted = !sound.isOn();
    sound.context[sound.wanted ? "resume" : "suspend"]();
  },

  // A phone can suspend it by itself.
  isOn: () => sound.wanted && sound.context.state === "running",

  play(state) {
    if (!sound.context || state === sound.playing) return;
    sound.playing = state;
    sound.output.gain.value = TONES[state] ? VOLUME : 0;
    if (!TONES[state]) return;
    sound.tone.frequency.value = TONES[state].pitch;
    sound.beat.frequency.value = TONES[state].beats;
  },
};
