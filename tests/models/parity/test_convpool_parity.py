import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

from videotovecs.inference.encoders.convpool import ConvPoolEncoder
from videotovecs.inference.registry import CONVPOOL, build_default_profile

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
transforms = pytest.importorskip("torchvision.transforms")


def test_convpool_matches_the_first_layers_of_vgg16(model_cache, runtime, sample_images):
    with torch.device("meta"):
        vgg = timm.create_model("vgg16.tv_in1k")
    arrays = load_file(model_cache.fetch_file(CONVPOOL))
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    vgg.load_state_dict(tensors, strict=False, assign=True)
    normalize = transforms.Normalize(vgg.pretrained_cfg["mean"], vgg.pretrained_cfg["std"])
    preprocess = transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor(), normalize])
    landscape, portrait = sample_images
    crops = [landscape, portrait[100:400, 200:260], landscape[50:57, 90:93]]
    with torch.no_grad():
        inputs = torch.stack([preprocess(Image.fromarray(crop)) for crop in crops])
        expected = vgg.features[:9](inputs).mean((2, 3))

    actual = ConvPoolEncoder(model_cache, build_default_profile("detr"), runtime).encode(crops)

    np.testing.assert_allclose(actual, expected, atol=1e-4)
