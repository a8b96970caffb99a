"""Person detection, with DETR or any other detector that transformers can run."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file
from transformers import AutoConfig

from laytheory.perception.images import Box, PillowImage, clamp_box, compute_iou, has_min_size
from laytheory.pretrained import hub
from laytheory.pretrained.transformers_loader import load_component, load_model
from laytheory.utils.errors import InputError

_INPUT_SIZE = {"shortest_edge": 480, "longest_edge": 800}
_DUPLICATE_IOU = 0.7
_MIN_INPUT_SIDE = 32  # This is the backbone's stride.


class PersonDetector:
    """An object detector, restricted to its class "person"."""

    def __init__(self, name: str) -> None:
        directory = hub.fetch_model(name)
        with hub.report_load_errors(directory):
            raw_config = json.loads(hub.find_model_file(directory, "config.json").read_bytes())
            needs_timm = (
                raw_config.get("model_type") == "detr" and raw_config.get("backbone") == "resnet50"
            )
            needs_timm = needs_timm and raw_config.get("use_timm_backbone", True)
            self._model = (
                _load_detr_without_timm(directory, raw_config)
                if needs_timm
                else load_model("AutoModelForObjectDetection", directory)
            )
        self._processor = load_component(
            "AutoImageProcessor", directory, **({"size": _INPUT_SIZE} if needs_timm else {})
        )
        class_names = self._model.config.id2label
        self._person_class_ids = [
            class_id for class_id, name in class_names.items() if name.lower() == "person"
        ]
        if not self._person_class_ids:
            raise InputError(
                "the detector has no class named 'person'.", source=name, option="detector"
            )

    def detect_people(self, image: PillowImage, threshold: float) -> dict[Box, float]:
        """Return the confidence of each box that exceeds `threshold`, from left to right."""
        # A very narrow image is stretched, because the processor would scale it to zero pixels.
        min_side = max(image.size) * _MIN_INPUT_SIDE // _INPUT_SIZE["longest_edge"]
        resized = image.resize(np.maximum(image.size, max(min_side, _MIN_INPUT_SIDE)).tolist())
        outputs = self._model(**self._processor(images=resized, return_tensors="pt"))
        (detections,) = self._processor.post_process_object_detection(
            outputs, threshold, [image.size[::-1]]
        )
        confidence_by_box: dict[Box, float] = {}
        for index in detections["scores"].argsort(descending=True):
            box = clamp_box(detections["boxes"][index].tolist(), image)
            is_person = int(detections["labels"][index]) in self._person_class_ids
            if not (is_person and has_min_size(box)):
                continue
            if all(compute_iou(box, other_box) < _DUPLICATE_IOU for other_box in confidence_by_box):
                confidence_by_box[box] = float(detections["scores"][index])
        return dict(sorted(confidence_by_box.items()))


def _load_detr_without_timm(directory: Path, raw_config: dict[str, Any]) -> Any:
    """Load DETR with transformers' ResNet, as the published one needs timm and torchvision."""
    backbone = AutoConfig.for_model("resnet", out_indices=[1, 2, 3, 4])
    overrides: dict[str, Any] = {"backbone": None, "backbone_config": backbone}
    config = AutoConfig.for_model(**raw_config | overrides)
    weights = load_file(hub.find_model_file(directory, "model.safetensors"))
    state_dict = {
        _rename_backbone_weight(name): values
        for name, values in weights.items()
        if "num_batches" not in name
    }
    model, loading_info = load_component(
        "DetrForObjectDetection",
        None,
        config=config,
        state_dict=state_dict,
        output_loading_info=True,
    )
    if loading_info["missing_keys"]:
        raise InputError(
            "the weights do not match DETR with a ResNet-50 backbone.",
            source=str(directory),
            option="detector",
        )
    return model.eval().requires_grad_(False)


def _rename_backbone_weight(name: str) -> str:
    """Convert a tensor's name in timm's ResNet to its name in transformers' ResNet."""
    prefix, separator, suffix = name.partition("conv_encoder.model.")
    if not separator:
        return name
    match = re.fullmatch(r"(?:layer(\d)\.(\d+)\.)?(conv|bn|downsample\.)(\d)\.(\w+)", suffix)
    assert match, name
    resnet_layer, block, module_type, layer_number, tensor_name = match.groups()
    layer = "convolution" if module_type == "conv" or layer_number == "0" else "normalization"
    module_path = "embedder.embedder"
    if resnet_layer:
        submodule = "shortcut" if module_type == "downsample." else f"layer.{int(layer_number) - 1}"
        module_path = f"encoder.stages.{int(resnet_layer) - 1}.layers.{block}.{submodule}"
    return f"{prefix}{separator}{module_path}.{layer}.{tensor_name}"
