import os

import cv2
import pytest

from auramask_rt.cli.frameworks import use_keras


@pytest.mark.parametrize(("features", "setting"), [({"AVX2"}, None), ({"AVX2", "AVX512F"}, "1")])
def test_onednn_is_turned_on_only_where_it_is_fast(monkeypatch, features, setting):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(cv2, "checkHardwareSupport", lambda code: cv2.getHardwareFeatureName(code) in features)
    use_keras("tensorflow")
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == setting
