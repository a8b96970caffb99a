"""A small reasoner that scores a text by its similarity to sentences for each emotion."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from tokenizers import Tokenizer

from laytheory.perception.questions import Answer, Question
from laytheory.pretrained import hub
from laytheory.pretrained.onnx_session import open_session
from laytheory.pretrained.phrase_cache import PhraseCache, to_unit_length
from laytheory.text.labels import EmotionLabel, load_emotion_labels
from laytheory.utils.arrays import Floats

_GRAPH_FILES = ("onnx/model.onnx", "model.onnx")


class SentenceReasoner:
    """A reasoner that runs any mean-pooled sentence encoder with an ONNX export."""

    baseline_size = 200  # The model is fast, so its baseline can use many texts.

    def __init__(self, name: str) -> None:
        directory = hub.fetch_model(name, ["tokenizer.json", *_GRAPH_FILES])
        graph_path = hub.find_model_file(directory, *_GRAPH_FILES)
        self.identity = hub.compute_fingerprint(graph_path.parent, graph_path.name)
        with hub.report_load_errors(directory):
            self._session = open_session(graph_path)
            self._tokenizer = Tokenizer.from_file(
                str(hub.find_model_file(directory, "tokenizer.json"))
            )
        self._tokenizer.enable_truncation(hub.get_max_input_tokens(name, directory))
        self._tokenizer.enable_padding()
        self._phrase_cache = PhraseCache(self.identity, self.embed)
        self._get_directions = lru_cache(64)(self._compute_directions)

    def judge(self, question: Question) -> Answer:
        """Return the similarity of the description to each label's centered sentences."""
        (embedding,) = self.embed([question.description])
        return Answer(self._get_directions(question.labels) @ embedding)

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return unit embeddings of `texts`, of shape `[text, dimension]`."""
        encodings = self._tokenizer.encode_batch(list(texts))
        mask = np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64)
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings], dtype=np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        graph_inputs = {
            graph_input.name: inputs[graph_input.name] for graph_input in self._session.get_inputs()
        }
        token_states = self._session.run(None, graph_inputs)[0]
        return to_unit_length((token_states * mask[..., None]).sum(axis=1))

    def _compute_directions(self, labels: tuple[EmotionLabel, ...]) -> Floats:
        """Return each label's embedding minus the mean of all built-in emotions' embeddings."""
        emotion_sentences = [label.sentences for label in load_emotion_labels().values()]
        mean_embedding = self._phrase_cache.embed_ensembles(emotion_sentences).mean(axis=0)
        label_sentences = [label.sentences for label in labels]
        return self._phrase_cache.embed_ensembles(label_sentences) - mean_embedding
