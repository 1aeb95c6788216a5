"""Backbones by name, from files and from repositories, and built again from a model file's data."""

import json
import socketserver
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler

import huggingface_hub
import pytest
import timm
import torch
from huggingface_hub import constants
from pydantic import TypeAdapter
from safetensors.torch import save, save_file

from longleaf import InputError
from longleaf.encoding.backbones.build import create_backbone, empty_backbone, is_plain_transformer
from longleaf.encoding.backbones.sources import BackboneSpec

PIXELS = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def rebuilt(backbone, size=32):
    spec = TypeAdapter(BackboneSpec).validate_json(json.dumps(asdict(backbone.spec)))
    again = empty_backbone(spec, size)
    again.load_state_dict(backbone.state_dict())
    return again.eval()


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "nasnet_mobile"])
def test_weights_from_a_file(tmp_path, name):
    weights = create_backbone(name, 32).state_dict()
    save_file(weights, tmp_path / "w.safetensors")
    loaded = create_backbone(name, 32, str(tmp_path / "w.safetensors")).state_dict()
    torch.testing.assert_close(loaded, weights, rtol=0, atol=0)
    with pytest.raises(InputError, match=r"does not hold weights for.*another architecture"):
        create_backbone("test_convnext", 32, str(tmp_path / "w.safetensors"))


def test_a_wrong_weights_file_names_the_cause(tmp_path):
    weights = create_backbone("test_vit", 32).state_dict()
    torch.save(weights, tmp_path / "whole.pth")
    lacking = {name: value for name, value in weights.items() if name != "blocks.1.attn.qkv.weight"}
    for name, content, cause in [
        ("page.safetensors", b"\n<!DOCTYPE html><html>", "a web page"),
        ("pointer.bin", b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS pointer"),
        ("empty.safetensors", b"", "cut short"),
        ("cut.safetensors", save(weights)[:-100], "cut short"),
        ("cut.pth", (tmp_path / "whole.pth").read_bytes()[:-100], "cut short"),
        ("run.safetensors", save({"network.a": PIXELS}, {"longleaf_version": "0.2.0"}), "a Longleaf model"),
        ("dino.safetensors", save({"embeddings.patch_embeddings.projection.weight": PIXELS}), "transformers"),
        ("part.safetensors", save(lacking), "lacks blocks.1.attn.qkv.weight"),
        ("wide.safetensors", save(create_backbone("test_vit3", 32).state_dict()), "another architecture"),
        ("model.safetensors.1", save(weights), "must end in .safetensors"),
        ("notes.txt", b"some notes", "no file of plain PyTorch"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=cause):
            create_backbone("test_vit", 32, str(tmp_path / name))
    with pytest.raises(InputError, match="is a folder"):
        create_backbone("test_vit", 32, str(tmp_path))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet81", "Did you mean"),
        ("resnet18.nope", "Unknown backbone"),
        ("imageomics/bioclip", "hf-hub:"),
        ("local-dir:nowhere", "none of 'config.json'"),
        ("nasnet_mobile", "--weights"),
    ],
)
def test_no_silent_random_weights(name, message):
    with pytest.raises(InputError, match=message):
        create_backbone(name, 64, "pretrained")


@pytest.mark.parametrize(
    "name", ["test_vit", "test_resnet", "test_convnext", "test_efficientnet", "eva02_tiny_patch14_224"]
)
def test_an_empty_backbone_takes_saved_weights_and_gives_their_answers(name):
    backbone, pixels = create_backbone(name, 112).eval(), torch.randn(1, 3, 112, 112)
    assert torch.equal(rebuilt(backbone, 112)(pixels), backbone(pixels))


@pytest.mark.parametrize(
    "fields",
    [
        {"architecture": "hf-hub:a/resnet18"},
        {"architecture": "local-dir:resnet18"},
        {"architecture": "resnet18", "arguments": {"pretrained": True}},
        {"architecture": "resnet18", "arguments": {"pretrained_cfg_overlay": {"file": "weights.pth"}}},
    ],
)
def test_a_model_file_cannot_name_anything_to_fetch(fields):
    with pytest.raises(InputError):
        BackboneSpec(**fields, mean=(0, 0, 0), std=(1, 1, 1))


@pytest.fixture
def timm_repository(tmp_path):
    model = timm.create_model("test_vit", img_size=32, depth=2, num_classes=7).eval()
    config = {"architecture": "test_vit", "num_classes": 7, "model_args": {"img_size": 32, "depth": 2}}
    config["pretrained_cfg"] = {"mean": [0.1, 0.2, 0.3], "std": [1, 1, 1], "input_size": [3, 32, 32]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    model.reset_classifier(0)
    return tmp_path, model(PIXELS)


def test_a_timm_repository_keeps_its_own_shape_and_colours(timm_repository):
    folder, features = timm_repository
    backbone = create_backbone(f"local-dir:{folder}", 32, "pretrained")
    assert backbone.spec.mean == (0.1, 0.2, 0.3)
    torch.testing.assert_close(rebuilt(backbone)(PIXELS), features)


@pytest.mark.parametrize("quick_gelu", [False, True])
def test_an_open_clip_model_becomes_a_plain_transformer_with_the_same_features(tmp_path, quick_gelu):
    open_clip = pytest.importorskip("open_clip")
    config = {
        "embed_dim": 8,
        "quick_gelu": quick_gelu,
        "vision_cfg": {"image_size": 32, "layers": 2, "width": 32, "head_width": 16, "patch_size": 8},
        "text_cfg": {"context_length": 4, "vocab_size": 8, "width": 8, "heads": 1, "layers": 1},
    }
    clip = open_clip.CLIP(**config).eval()
    torch.save(clip.state_dict(), tmp_path / "open_clip_pytorch_model.bin")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    (tmp_path / "config.json").write_text('{"architectures": ["CLIPModel"]}')
    backbone = rebuilt(create_backbone(f"local-dir:{tmp_path}", 32, "pretrained"))
    assert is_plain_transformer(backbone)
    assert backbone.spec.mean == open_clip.OPENAI_DATASET_MEAN
    torch.testing.assert_close(backbone(PIXELS) @ clip.visual.proj, clip.encode_image(PIXELS))
    assert create_backbone(f"local-dir:{tmp_path}", 48, "pretrained").pos_embed.shape[1] == 1 + 6 * 6


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.json", '{"model_type": "dinov2"}', "transformers"),
        ("config.json", "<html>", "damaged"),
        ("config.json", '{"architecture": "test_vit"}', "none of 'model.safetensors'"),
        ("open_clip_config.json", '{"model_cfg": {"vision_cfg": {"no_ln_pre": true}}}', "sets 'no_ln_pre'"),
        ("open_clip_config.json", '{"model_cfg": {"vision_cfg": {"layers": [3, 4, 6, 3]}}}', "ResNets"),
    ],
)
def test_a_repository_that_cannot_be_used_says_why(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        create_backbone(f"local-dir:{tmp_path}", 32, "pretrained")


class HubBehindSocks(BaseHTTPRequestHandler):
    """Answers only after a SOCKS 5 greeting, and then itself plays the hub: it connects to nothing."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        self.rfile.read(10)  # the request to connect to an IPv4 address
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        super().handle()

    def do_GET(self):
        file = self.server.folder / self.path.rpartition("/")[2]
        content = file.read_bytes()
        self.send_response(200)
        for name, value in {"Content-Length": len(content), "ETag": file.stem, "X-Repo-Commit": "0" * 40}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_hub_name_downloads_through_a_socks_proxy_and_then_works_offline(timm_repository, monkeypatch, scheme):
    folder, features = timm_repository
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), HubBehindSocks) as server:
        server.folder, address = folder, f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{address}/")
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, f"http://{address}")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", f"http://{address}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        assert huggingface_hub.hf_hub_url("a/b", "c").startswith(f"http://{address}/")
        huggingface_hub.close_session()
        try:
            torch.testing.assert_close(create_backbone("hf-hub:garden/vit", 32, "pretrained").eval()(PIXELS), features)
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
            assert len(create_backbone("hf-hub:garden/vit", 32, "pretrained").blocks) == 2
            with pytest.raises(InputError, match=r"could not be had.*proxy.*local-dir:"):
                create_backbone("hf-hub:garden/other", 32, "pretrained")
        finally:
            server.shutdown()
            huggingface_hub.close_session()
