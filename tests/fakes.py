"""Fake encoders, reasoners and chat servers, for tests that need no real model."""

import json
import re
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import numpy as np
from helpers import REPOSITORY_ROOT
from PIL import Image

from laytheory.perception.questions import Answer

SMILING_IMAGE_PATH, AFRAID_IMAGE_PATH = (
    REPOSITORY_ROOT / "examples" / f"{name}.png" for name in ("smiling", "afraid")
)
RED, GREEN, BLUE, GRAY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (90, 90, 90)
_MODEL_COUNTER = count()


class ColorEncoder:
    """An encoder that maps red to anger, green to happiness and blue to sadness."""

    identity, sharpness = "colours", 30.0
    COLOR_PATTERNS = ("angry|anger|shouting", "happy|happiness|dancing", r"\bsad|mourning")

    def __init__(self):
        self.image_count = 0

    def picture(self, image):
        self.image_count += 1
        return _normalize_vector([*np.asarray(image).mean(axis=(0, 1)) / 255, 0.1, 0.1])

    def phrases(self, phrases):
        noise = [
            np.random.default_rng(zlib.crc32(phrase.encode())).normal(0, 0.02, 5)
            for phrase in phrases
        ]
        features = [
            [*(bool(re.search(pattern, phrase)) for pattern in self.COLOR_PATTERNS), 1, 0]
            for phrase in phrases
        ]
        return np.array(list(map(_normalize_vector, np.add(features, noise))))


class KeywordReasoner:
    """A reasoner that maps three action keywords to emotions."""

    identity = "keywords"
    EMOTION_KEYWORDS = (("anger", "shouting"), ("happiness", "dancing"), ("sadness", "mourning"))

    def judge(self, question):
        matched_emotions = [
            emotion for emotion, keyword in self.EMOTION_KEYWORDS if keyword in question.description
        ]
        scores = [label.name in matched_emotions for label in question.labels]
        return Answer(np.add(scores, zlib.crc32(question.description.encode()) % 100 / 1000))


def _normalize_vector(vector):
    return np.divide(vector, np.linalg.norm(vector))


def create_solid_image(color, size=(40, 30)):
    return Image.new("RGB", size, color)


def build_completion(text, finish_reason="stop"):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": text},
    }
    return 200, {"choices": [choice]}


class _ChatRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        self.server.headers.append(dict(self.headers))
        self.send_json(*self.server.answer(request))

    def do_GET(self):
        self.send_json(200 if self.server.models else 404, {"data": self.server.models})

    def send_json(self, status, body):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serve_fake_chat(port=0):
    """Serve a chat endpoint on loopback, whose `answer` maps a request to `(status, body)`."""
    with ThreadingHTTPServer(("127.0.0.1", port), _ChatRequestHandler) as server:
        server.requests, server.answer = [], lambda request: build_completion("happiness")
        server.headers, server.models = [], None
        server.handle_error = lambda *_: None  # A client that times out closes its connection.
        base_url = f"http://127.0.0.1:{server.server_port}/v1"
        server.options = {"endpoint": base_url, "model": f"stub-{next(_MODEL_COUNTER)}"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
