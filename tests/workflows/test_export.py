import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from conftest import FORMAT_1, ROOT, TINY, command, draw, pretrained, put
from hypothesis import given
from hypothesis import strategies as st
from onnx.numpy_helper import from_array
from onnxscript import rewriter
from onnxscript.rewriter.rules.common import slice_split_rule
from PIL import Image
from safetensors.torch import save_file

import longleaf
from longleaf.apps.field.phone_app import phone_bits
from longleaf.collection.photos.views import Views
from longleaf.encoding.backbones.build import create_backbone
from longleaf.model.onnx_graph import _compute_grids, _grid_text, cut_views
from longleaf.model.onnx_shrinking import shrink
from longleaf.workflows.loaded import as_predictor

SHAPES = [(96, 96), (20, 31), (301, 150), (1500, 2001), (180, 100), (60, 400)]


VIEWS = st.sampled_from(
    [Views(40), Views(16, whole=False), Views(64, patch=8), Views(30, patch=30), Views(70, patch=16)]
)


@given(st.integers(1, 400), st.integers(1, 400), VIEWS)
def test_the_graph_cuts_and_resizes_as_pillow_does(height, width, views):
    photo = np.array(draw(0).resize((width, height)))
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 18]>
        alone (uint8[height, width, 3] photo) => (float[a, b, c] out) { out = Identity (grid) }""")
    _compute_grids(model.graph, {"grid": _grid_text(views)})
    (grid,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"photo": photo})
    ours = cut_views(torch.from_numpy(photo), views, grid.shape).permute(0, 2, 3, 1).numpy()
    pillows = views.of(Image.fromarray(photo))
    assert ours.shape == pillows.shape and np.abs(ours - pillows).max() <= 2


def assert_agrees(file, model, folder):
    session = onnxruntime.InferenceSession(file)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes
    for number, shape in enumerate(SHAPES):
        draw(2000, number % 3).resize(shape).save(path := folder / f"{number}.png")
        expected = model.predict(path, all_probabilities=True).iloc[0]
        chances, strangeness = session.run(None, {"photo": np.asarray(Image.open(path))})
        assert chances == pytest.approx(expected[[f"p_{name}" for name in model.classes]].tolist(), abs=0.03)
        at_the_limit = 1 < max(strangeness, expected["strangeness"]) < 1.02  # where strangeness jumps to 1
        assert at_the_limit or strangeness == pytest.approx(expected["strangeness"], rel=0.05)


def test_a_tuned_transformer_and_the_documented_example(photos, tmp_path, monkeypatch):
    save_file(create_backbone("test_vit", 32).state_dict(), tmp_path / "w.safetensors")
    run = longleaf.train(photos, tmp_path / "run", **TINY | {"weights": tmp_path / "w.safetensors", "image_size": 70})
    command("export", run.folder, "--out", tmp_path / "model.onnx")
    assert_agrees(tmp_path / "model.onnx", longleaf.load(run), tmp_path)
    assert Path(longleaf.__file__).parent.as_posix().encode() not in (tmp_path / "model.onnx").read_bytes()

    monkeypatch.chdir(tmp_path)
    shutil.copy(photos / "green/0.jpg", "leaf.jpg")
    page, names = (ROOT / "docs/reference/files.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["label"] == "green"


def test_a_densenet_with_both_blocks_in_an_ensemble_with_a_local_list(run, photos, tmp_path):
    shallow = {"architecture": "densenet121", "model_args": {"block_config": [1, 1, 2, 1]}}  # each layer costs time
    put(tmp_path / "config.json", json.dumps(shallow))
    settings = TINY | {"backbone": f"local-dir:{tmp_path}", "image_size": 64, "max_steps": 2, "learning_rate": 0.01}
    dense = longleaf.train(photos, tmp_path / "run", recipe="plantclef-paper", channel_block=True, **settings)
    assert as_predictor(dense).members[0].encoder.backbone.features.channel_block.project.weight.any()
    model = longleaf.load(dense, run, FORMAT_1, prior="train", only=["red", "blue"])
    longleaf.export(model, tmp_path / "model.onnx")
    assert_agrees(tmp_path / "model.onnx", model, tmp_path)


def test_the_optimisers_slow_rule_is_still_where_export_takes_it_out():
    assert slice_split_rule in rewriter._DEFAULT_REWRITE_RULES


def test_export_overwrites_nothing(run, tmp_path):
    (tmp_path / "old.onnx").write_text("someone else's model")
    for target, message in ((tmp_path / "old.onnx", "will not overwrite"), (run.folder / "model.safetensors", ".onnx")):
        with pytest.raises(longleaf.InputError, match=message):
            longleaf.export(run, target)


def test_a_fast_model_in_int8_is_under_30_mb_fits_a_phone_and_answers_the_same(photos, tmp_path, monkeypatch):
    pretrained("vit_small_patch14_dinov2.lvd142m", 224)
    run = longleaf.train(photos, tmp_path / "run", recipe="fast")
    # Measure the file's rounding alone, on a CPU where `predict` would round to 8 or 16 bits too.
    monkeypatch.setattr("longleaf.encoding.device.has_bf16", lambda device: False)
    monkeypatch.setattr("longleaf.encoding.precision._NARROWEST_IN_INTEGERS", 10**6)
    model = longleaf.load(run)
    assert phone_bits(as_predictor(model)) == 8
    assert longleaf.export(model, tmp_path / "model.onnx", int8=True)["bytes"] < 26e6
    assert_agrees(tmp_path / "model.onnx", model, tmp_path)


@pytest.mark.parametrize("inputs", [1, 3, 24, 64])
def test_int8_keeps_small_weights_beside_large_ones_in_convolutions_and_products(inputs):
    rng = np.random.default_rng(inputs)
    sizes = 10.0 ** rng.integers(-2, 3, 512) * (np.arange(512) > 0)  # of each output; the first is dead
    kernels = (rng.normal(size=(512, inputs, 3, 3)) * sizes[:, None, None, None]).astype(np.float32)
    matrix = (rng.normal(size=(8, 512)) * sizes).astype(np.float32)
    graph = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
        layers (float[1, {inputs}, 8, 8] x) => (float[1, 512, 6, 6] convolved, float[1, {inputs}, 8, 512] product) {{
            copy = Identity(x)  convolved = Conv(copy, kernels)  product = MatMul(copy, matrix) }}""")
    graph.graph.initializer.extend([from_array(kernels, "kernels"), from_array(matrix, "matrix")])
    graph, given = (
        onnx.shape_inference.infer_shapes(graph),
        {"x": rng.normal(size=(1, inputs, 8, 8)).astype(np.float32)},
    )
    before = graph.SerializeToString()
    shrink(graph.graph)
    after = graph.SerializeToString()
    assert len(after) < len(before) * (0.33 if inputs > 3 else 0.55)
    exact, rounded = (onnxruntime.InferenceSession(file).run(None, given) for file in (before, after))
    for one, other, axes in zip(exact, rounded, [(0, 2, 3), (0, 1, 2)], strict=True):
        assert (np.square(one - other).mean(axes) <= 0.02**2 * np.square(one).mean(axes)).all()
