"""Image-text encoders that run on transformers, such as CLIP and SigLIP 2."""

from collections.abc import Sequence
from pathlib import Path

from PIL.Image import Image as PillowImage

from laytheory.pretrained import hub
from laytheory.pretrained.phrase_cache import to_unit_length
from laytheory.pretrained.transformers_loader import load_component, load_model
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError


class ContrastiveEncoder:
    """An image-text encoder that is loaded from `directory` with transformers."""

    def __init__(self, directory: Path) -> None:
        self.identity = hub.compute_fingerprint(directory)
        self._model = load_model("AutoModel", directory)
        if not hasattr(self._model, "logit_scale"):
            raise InputError(
                "the model is not an image-text encoder such as CLIP.",
                source=str(directory),
                option="encoder",
            )
        self._processor = load_component("AutoProcessor", directory)
        self.sharpness = float(self._model.logit_scale.exp())

    def picture(self, image: PillowImage) -> Floats:
        """Return the unit embedding of `image`, of shape `[dimension]`."""
        inputs = self._processor.image_processor(image, return_tensors="pt")
        return to_unit_length(self._model.get_image_features(**inputs).pooler_output.numpy()[0])

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Return the unit embeddings of `phrases`, of shape `[phrase, dimension]`."""
        config = self._model.config
        # SigLIP pools its last position, and was trained on lower case with unmasked padding.
        needs_full_padding = config.model_type.startswith("siglip")
        inputs = self._processor.tokenizer(
            [phrase.lower() for phrase in phrases],
            padding="max_length" if needs_full_padding else True,
            truncation=True,
            max_length=config.text_config.max_position_embeddings,
            return_attention_mask=not needs_full_padding,
            return_tensors="pt",
        )
        return to_unit_length(self._model.get_text_features(**inputs).pooler_output.numpy())
