import json


def test_the_demo_makes_three_verified_models_that_run(ternedge):
    report = json.loads(ternedge("demo", "--keep", "demo", "--json").out)
    assert [model["file"] for model in report["models"]] == ["digits.onnx", "rust_mlp.onnx", "khead.onnx"]
    assert all(model["ok"] and model["verified_rows"] > 300 for model in report["models"])
    assert set(ternedge("run", "demo/digits.onnx", "demo/digits.npy").out.split()) <= set("0123456789")
