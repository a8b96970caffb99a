"""The endpoint client against a real llama.cpp server on loopback, running SmolVLM."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import numpy as np
import pytest
from fakes import AFRAID_IMAGE_PATH, SMILING_IMAGE_PATH, ColorEncoder

import laytheory
from laytheory import InputError
from laytheory.perception.settings import DEFAULT_REASONER_MODELS
from laytheory.pretrained import hub

API_KEY = "the-servers-own-key"
STARTUP_TIMEOUT_SECONDS = 120


def write_gguf(writer, tensors):
    for name, values in tensors.items():
        is_matrix = values.ndim == 2 and name.startswith(("blk", "token", "output"))
        writer.add_tensor(name, values.astype(np.float16 if is_matrix else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert_to_gguf(model_directory, output_directory):
    """Write the language model and the projector as GGUF, since no such download is available."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((model_directory / "config.json").read_bytes())
    text_config, vision_config = config["text_config"], config["vision_config"]
    name_maps = {
        architecture: gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture], 64)
        for architecture in ("LLAMA", "MMPROJ")
    }
    tensors = {architecture: {} for architecture in name_maps}
    for name, tensor in load_file(model_directory / "model.safetensors").items():
        values, architecture = tensor.float().numpy(), "LLAMA"
        if "vision_model" in name or "connector" in name:
            architecture = "MMPROJ"
        elif "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates adjacent dimensions together, and transformers the two halves.
            halves = values.reshape(-1, 2, text_config["head_dim"] // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        key = name_maps[architecture].get_name(
            name.replace("text_model.", ""), (".weight", ".bias")
        )
        tensors[architecture][key] = values

    writer = gguf.GGUFWriter(output_directory / "model.gguf", "llama")
    writer.add_context_length(text_config["max_position_embeddings"])
    writer.add_embedding_length(text_config["hidden_size"])
    writer.add_block_count(text_config["num_hidden_layers"])
    writer.add_feed_forward_length(text_config["intermediate_size"])
    writer.add_head_count(text_config["num_attention_heads"])
    writer.add_head_count_kv(text_config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(text_config["rms_norm_eps"])
    writer.add_rope_freq_base(text_config["rope_theta"])
    tokenizer = json.loads((model_directory / "tokenizer.json").read_bytes())
    special_tokens = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    token_ids = tokenizer["model"]["vocab"] | special_tokens
    tokens = sorted(token_ids, key=token_ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if token in special_tokens else "NORMAL"] for token in tokens]
    )
    writer.add_token_merges(
        [
            merge if isinstance(merge, str) else " ".join(merge)
            for merge in tokenizer["model"]["merges"]
        ]
    )
    writer.add_bos_token_id(token_ids["<|im_start|>"])
    writer.add_eos_token_id(token_ids["<end_of_utterance>"])
    writer.add_chat_template(
        json.loads((model_directory / "chat_template.json").read_bytes())["chat_template"]
    )
    write_gguf(writer, tensors["LLAMA"])

    writer = gguf.GGUFWriter(output_directory / "projector.gguf", "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    for key, value in {
        "projection_dim": text_config["hidden_size"],
        "projector_scale_factor": config["scale_factor"],
        "image_size": vision_config["image_size"],
        "preproc_image_size": vision_config["image_size"],
        "patch_size": vision_config["patch_size"],
        "embedding_length": vision_config["hidden_size"],
        "feed_forward_length": vision_config["intermediate_size"],
        "block_count": vision_config["num_hidden_layers"],
        "head_count": vision_config["num_attention_heads"],
        "attention_layernorm_eps": vision_config["layer_norm_eps"],
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
        "use_gelu": True,
    }.items():
        getattr(writer, f"add_vision_{key}")(value)
    write_gguf(writer, tensors["MMPROJ"])


@pytest.fixture(scope="module")
def gguf_directory(llama_server_path, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("llama")
    convert_to_gguf(hub.fetch_model(DEFAULT_REASONER_MODELS["vision"]), output_directory)
    return output_directory


@pytest.fixture(scope="module")
def base_url(llama_server_path, gguf_directory):
    with run_server(llama_server_path, gguf_directory, find_free_port()) as server_url:
        yield server_url


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_server(executable, model_directory, port):
    model_options = [
        "-m",
        model_directory / "model.gguf",
        "--mmproj",
        model_directory / "projector.gguf",
    ]
    options = (
        f"--host 127.0.0.1 --port {port} --api-key {API_KEY} -c 4096 -np 2 -t 1 -fa off".split()
    )
    # A software Vulkan driver is far slower than the CPU backend.
    options += ["--device", "none", "--no-mmproj-offload"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (model_directory / "log").open("wb") as log:
        server = subprocess.Popen([executable, *model_options, *options], stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while True:
            try:
                opener.open(f"http://127.0.0.1:{port}/health").close()
                break
            except OSError:
                assert server.poll() is None, (model_directory / "log").read_text()[-2000:]
                assert time.monotonic() < deadline
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def endpoint_options(base_url, monkeypatch):
    monkeypatch.setenv("LAYTHEORY_API_KEY", API_KEY)
    return {"endpoint": base_url, "model": "smolvlm", "timeout": 120, "retries": 0}


def test_llama_server_scores_descriptions(endpoint_options):
    texts = ["Her dog has died and she is crying.", "He has won a prize and is smiling."]
    sad, happy = laytheory.perceive(
        text=texts, labels="sad,happy", prompt="open", **endpoint_options
    ).people
    assert sad["emotions"]["sad"]["mean"] > 0.5 < happy["emotions"]["happy"]["mean"]


def test_llama_structured_output_contains_top_label(endpoint_options):
    (person,) = laytheory.perceive(
        text="She won.", labels="sad,happy", prompt="plain", **endpoint_options
    ).people
    assert json.loads(person["reply"]) == {"labels": [person["top"]]}


def test_llama_server_scores_images(endpoint_options):
    options = {
        "whole": True,
        "encoder": ColorEncoder(),
        "labels": "happy,afraid,surprised",
        "prompt": "open",
    }
    happy, afraid = laytheory.perceive(
        [SMILING_IMAGE_PATH, AFRAID_IMAGE_PATH], method="direct", **options | endpoint_options
    ).people
    assert happy["emotions"]["happy"]["mean"] > 0.5 >= afraid["emotions"]["happy"]["mean"]


def test_restart_with_changed_weights_gives_new_reply(
    llama_server_path, gguf_directory, tmp_path, monkeypatch
):
    """The two models have the same path, size and metadata."""
    import gguf

    monkeypatch.setenv("LAYTHEORY_API_KEY", API_KEY)
    directory, port = shutil.copytree(gguf_directory, tmp_path / "model"), find_free_port()

    def get_reply():
        options = {"model": "smolvlm", "labels": "sad,happy", "prompt": "open"}
        options["parameters"] = {"max_tokens": 8}  # The altered model never ends its reply.
        with run_server(llama_server_path, directory, port) as server_url:
            result = laytheory.perceive(text="He has won a prize.", endpoint=server_url, **options)
        return result.people[0]["reply"]

    first_reply = get_reply()
    for tensor in gguf.GGUFReader(directory / "model.gguf", "r+").tensors:
        if tensor.name == "output_norm.weight":
            tensor.data[:] *= -1
    assert get_reply() != first_reply


def test_llama_server_rejects_invalid_api_key(endpoint_options, monkeypatch):
    monkeypatch.setenv("LAYTHEORY_API_KEY", "another-key")
    with pytest.raises(InputError, match="answered 401"):
        laytheory.perceive(text="She waves.", **endpoint_options)


def test_story_replication_runs_on_llama_server(endpoint_options, data_directory, tmp_path):
    result = laytheory.replicate(
        "gandhi2024", data_directory, limit=6, answers=tmp_path / "a", **endpoint_options
    )
    records = list(map(json.loads, (tmp_path / "a").read_text().splitlines()))
    assert result.ok
    assert len(records) == 6
    assert any(record["scores"] for record in records)


def test_llama_structured_output_keeps_survey_ratings_in_range(endpoint_options):
    import pandas as pd

    survey_options = {"question": "She has just {event}.", "emotions": "joy,fear", "scale": "1..7"}
    trials = pd.DataFrame({"event": ["won a prize", "seen a bear"]})
    result = laytheory.survey(trials, samples=1, **survey_options, **endpoint_options)
    assert (result.unusable, result.notes) == ({}, [])
