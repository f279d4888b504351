"""The PyTorch layer's decoder, exported and run in ONNX Runtime."""

import io

import onnxruntime
import pytest
import torch
from layers import LABELS, random_batch, random_layer
from layers import seed as seed

pytestmark = pytest.mark.filterwarnings("ignore")


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.crf = random_layer(labels=LABELS)
        self.decoder = self.crf.decoder()

    def forward(self, emissions, mask):
        return self.decoder(2 * emissions, mask)


@pytest.mark.parametrize("dynamo", [True, False])
def test_the_decoder_runs_in_onnx_runtime_at_any_length(dynamo, tmp_path):
    network = Network().eval()
    axes = {name: {0: "sentences", 1: "positions"} for name in ("emissions", "mask")}
    free = {"dynamic_shapes": axes} if dynamo else {"dynamic_axes": axes, "input_names": [*axes]}
    emissions, _, mask = random_batch(3, 7)
    torch.onnx.export(network, (emissions, mask), tmp_path / "a.onnx", dynamo=dynamo, **free)

    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    for shape in [(1, 1), (4, 50), (9, 2)]:
        emissions, _, mask = random_batch(*shape)
        (tags,) = session.run(None, {"emissions": emissions.numpy(), "mask": mask.numpy()})
        assert tags.tolist() == network.crf.decode(2 * emissions, mask, padded=True).tolist()


def test_exporting_the_layer_itself_points_to_the_decoder():
    layer = random_layer()
    batch = random_batch(2, 3)
    with pytest.raises(RuntimeError, match=r"exported to ONNX.*decoder\(\)"):
        torch.onnx.export(layer, batch, io.BytesIO(), dynamo=False)
    with pytest.raises(Exception, match=r"exported to ONNX.*decoder\(\)"):
        torch.export.export(layer, batch)
