"""The surprise paper's network and surprise, as a lab would run them in torch or ONNX Runtime."""

import io
import warnings

import torch

from surprise_monitor.training.paper import PaperNetwork


class TorchSurprise(torch.nn.Module):
    """Its weights are random, which does not change its speed."""

    def __init__(self, obs, actions):
        super().__init__()
        torch.set_num_threads(1)
        self.network = PaperNetwork(obs, actions)
        for name, width in (("obs", obs), ("action", actions)):
            self.register_buffer(f"{name}_mean", torch.zeros(width))
            self.register_buffer(f"{name}_std", torch.ones(width))
        self.eval()

    def forward(self, obs, action, next_obs):
        obs, next_obs = ((x - self.obs_mean) / self.obs_std for x in (obs, next_obs))
        inputs = torch.cat([obs, (action - self.action_mean) / self.action_std], dim=-1)
        return self.network.nll(inputs, next_obs).sum(dim=-1)

    @torch.inference_mode()
    def surprise(self, *arrays):
        return self(*map(torch.from_numpy, arrays)).numpy()

    def as_onnx(self):
        import onnxruntime

        names, file = ["obs", "action", "next_obs"], io.BytesIO()
        example = tuple(x[None] for x in (self.obs_mean, self.action_mean, self.obs_std))
        axes = {name: {0: "batch"} for name in names}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self, example, file, input_names=names, dynamic_axes=axes, dynamo=False
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(file.getvalue(), options)
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]
