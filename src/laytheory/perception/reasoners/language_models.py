"""Reasoners that run small language and vision-language models locally.

When prompted to select labels, models of this size repeat the list or invent labels. So they
generate no answer: each label is scored by its likelihood as the answer.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from laytheory.core.lexicon import get_valence
from laytheory.perception.images import PillowImage
from laytheory.perception.questions import CAPTION_PROMPT, Answer, Question
from laytheory.pretrained import hub
from laytheory.pretrained.transformers_loader import load_component, load_model
from laytheory.utils.arrays import Floats, Segments, log_softmax, logsumexp
from laytheory.utils.errors import ItemError

_OUTCOME_QUESTION = "Did things turn out the way that this person wanted? Answer yes or no."
_ANSWER_PREFIX = "They feel"
_ANSWER_BATCH_SIZE = 8
_MAX_CAPTION_TOKENS = 48


class LanguageModelReasoner:
    """A reasoner that runs a causal or an encoder-decoder language model."""

    def __init__(self, name: str) -> None:
        directory = hub.fetch_model(name)
        self.identity = hub.compute_fingerprint(directory)
        self._max_tokens = hub.get_max_input_tokens(name, directory)
        self._is_encoder_decoder = load_component("AutoConfig", directory).is_encoder_decoder
        class_name = "AutoModelForSeq2SeqLM" if self._is_encoder_decoder else "AutoModelForCausalLM"
        self._model = load_model(class_name, directory)
        self._tokenizer = load_component("AutoTokenizer", directory)

    def judge(self, question: Question) -> Answer:
        """Return each label's log likelihood, marginalized over a good or a bad outcome.

        The model appraises the outcome first, because its direct answers are biased toward negative
        emotions.
        """
        outcome_inputs = self._build_inputs(
            f"{question.description}\n\n{_OUTCOME_QUESTION}", "Answer:"
        )
        outcome_tokens = _tokenize_words(["yes", "no"], self._tokenizer)
        outcome_log_probs = log_softmax(
            compute_log_likelihoods(self._model, outcome_inputs, outcome_tokens)
        )
        label_log_probs = _score_labels(
            self._model,
            self._build_inputs(question.build_prompt("open"), _ANSWER_PREFIX),
            question,
            self._tokenizer,
        )
        valences = np.array([get_valence(label.name) for label in question.labels])
        # The shape is `[good or bad outcome, label]`.
        conditional_log_probs = np.where([valences >= 0, valences <= 0], label_log_probs, -np.inf)
        if question.choice:
            # The labels are then exhaustive, so each outcome's row is normalized. A label of zero
            # valence counts only under the good outcome, or it would win by counting twice.
            conditional_log_probs[1, valences == 0] = -np.inf
            log_totals = np.nan_to_num(logsumexp(conditional_log_probs), neginf=0)
            conditional_log_probs -= log_totals[:, None]
        return Answer(logsumexp(outcome_log_probs[:, None] + conditional_log_probs, axis=0))

    def _build_inputs(self, text: str, answer_prefix: str) -> Any:
        return _validate_input_length(self._max_tokens, self._tokenize_prompt(text, answer_prefix))

    def _tokenize_prompt(self, text: str, answer_prefix: str) -> Any:
        if self._is_encoder_decoder:
            decoder_start_ids = torch.tensor([[self._model.config.decoder_start_token_id]])
            return {
                **self._tokenizer(text, return_tensors="pt"),
                "decoder_input_ids": decoder_start_ids,
            }
        if not self._tokenizer.chat_template:
            return self._tokenizer(f"{text}\n{answer_prefix}", return_tensors="pt")
        messages = [{"role": "user", "content": text}]
        text = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        return self._tokenizer(text + answer_prefix, return_tensors="pt", add_special_tokens=False)


class VisionLanguageReasoner:
    """A reasoner and captioner that runs a vision-language model on an image or a text."""

    def __init__(self, name: str) -> None:
        directory = hub.fetch_model(name)
        self.identity = hub.compute_fingerprint(directory)
        self._max_tokens = hub.get_max_input_tokens(name, directory)
        self._model = load_model("AutoModelForImageTextToText", directory)
        # Image splitting would make SmolVLM 17 times slower.
        self._processor = load_component("AutoProcessor", directory, do_image_splitting=False)

    def judge(self, question: Question) -> Answer:
        """Return the log likelihood of each label as the answer to `question`."""
        inputs = self._build_inputs(
            question.build_prompt("open"), question.picture, f" {_ANSWER_PREFIX}"
        )
        return Answer(_score_labels(self._model, inputs, question, self._processor.tokenizer))

    def generate_caption(self, image: PillowImage) -> str:
        """Return one sentence that describes `image`, by greedy decoding."""
        inputs = self._build_inputs(CAPTION_PROMPT, image, "")
        output_ids = self._model.generate(
            **inputs, max_new_tokens=_MAX_CAPTION_TOKENS, do_sample=False
        )
        caption_ids = output_ids[0, inputs["input_ids"].shape[1] :]
        return self._processor.decode(caption_ids, skip_special_tokens=True).strip()

    def _build_inputs(self, text: str, image: PillowImage | None, answer_prefix: str) -> Any:
        # An image token in a user's description would be parsed as the placeholder of an image.
        text = text.replace(str(self._processor.image_token), "")
        content = [{"type": "text", "text": text}]
        if image:
            content.insert(0, {"type": "image"})
        messages = [{"role": "user", "content": content}]
        prompt = (
            self._processor.apply_chat_template(messages, add_generation_prompt=True)
            + answer_prefix
        )
        images = [image] if image else None
        inputs = self._processor(text=prompt, images=images, return_tensors="pt")
        return _validate_input_length(self._max_tokens, inputs)


def _validate_input_length(max_tokens: int, inputs: Any) -> Any:
    """Return `inputs`, or raise ItemError if they are longer than `max_tokens`."""
    token_count = inputs["input_ids"].shape[1]
    if token_count > max_tokens:
        raise ItemError(
            f"the description and the question have {token_count:,} tokens, and the model accepts "
            f"at most {max_tokens:,}. Shorten the description, or use a shorter prompt or fewer "
            "labels."
        )
    return inputs


def _score_labels(
    model: Any, inputs: Mapping[str, Any], question: Question, tokenizer: Any
) -> Floats:
    """Return the log probability of any of each label's words, of shape `[label]`.

    Summing over synonyms keeps a label with a rare name from losing to one with a common name.
    """
    words = [word for label in question.labels for word in label.words]
    word_counts = np.array([len(label.words) for label in question.labels])
    return Segments(word_counts).logsumexp(
        compute_log_likelihoods(model, inputs, _tokenize_words(words, tokenizer))
    )


def _tokenize_words(words: Sequence[str], tokenizer: Any) -> list[list[int]]:
    return tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]


def compute_log_likelihoods(
    model: Any, inputs: Mapping[str, Any], answers: Sequence[list[int]]
) -> Floats:
    """Return log P(answer tokens | prompt), of shape `[answer]`, encoding the prompt only once."""
    is_encoder_decoder = model.config.is_encoder_decoder
    prompt_output = model(
        **inputs, use_cache=True, **({} if is_encoder_decoder else {"logits_to_keep": 1})
    )
    first_token_log_probs = prompt_output.logits[0, -1].log_softmax(-1)
    first_tokens = [tokens[0] for tokens in answers]
    log_likelihoods = first_token_log_probs[first_tokens].numpy().astype(float)
    multi_token_indices = [index for index, tokens in enumerate(answers) if tokens[1:]]
    for start in range(0, len(multi_token_indices), _ANSWER_BATCH_SIZE):
        batch_indices = multi_token_indices[start : start + _ANSWER_BATCH_SIZE]
        tokens = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(answers[index]) for index in batch_indices], batch_first=True
        )
        kv_cache = copy.deepcopy(prompt_output.cache)
        kv_cache.batch_repeat_interleave(len(batch_indices))
        continuation_inputs: dict[str, Any] = {"input_ids": tokens[:, :-1]}
        if is_encoder_decoder:
            encoder_states = prompt_output.encoder_last_hidden_state.expand(
                len(batch_indices), -1, -1
            )
            continuation_inputs = {
                "decoder_input_ids": tokens[:, :-1],
                "encoder_outputs": (encoder_states,),
            }
        logits = model(**continuation_inputs, cache=kv_cache).logits
        token_log_probs = logits.log_softmax(-1).gather(-1, tokens[:, 1:, None])[..., 0].numpy()
        log_likelihoods[batch_indices] += [
            np.sum(row[: len(answers[index]) - 1])
            for index, row in zip(batch_indices, token_log_probs, strict=True)
        ]
    return log_likelihoods
