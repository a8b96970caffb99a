"""Time each verb, theory and cue in Python, the CLI and HTTP: `python benchmarks/interfaces.py`.

Arguments select the rows whose names contain all of them, as in `interfaces.py explain game`. Every
measurement uses new random scenarios, and includes parsing and serializing JSON.
"""

import base64
import io
import itertools
import json
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import crowds
import numpy as np
import requests
from serving import start_server
from timing import CLI_PATH, measure_median_seconds, measure_process, print_table

import laytheory
from laytheory.scenes.protocol import SceneSession
from laytheory.utils.documents import Document

EXAMPLES_DIRECTORY = Path(__file__).parent.parent / "examples"
TYPICAL_SIZE_BY_THEORY = {
    "lottery": 500,
    "game": 20,
    "agents": 20,
    "fitted": 20,
    "event": 500,
    "story": 4,
}
TYPICAL_SIZE_BY_CUE = {"photo": 2, "text": 4}
CROSSED_TERMS = "win + hope + (1 | rater) + (1 | item)"
# Each value is the typical size, in hundreds of rows, and the keywords of `fit`.
FIT_CASES = {
    "gaussian": (300, {"formula": "happy ~ win + (1 | rater)"}),
    "means": (30, {"formula": f"happy ~ {CROSSED_TERMS}", "means": "hope"}),
    "ordinal": (30, {"formula": f"happy ~ {CROSSED_TERMS}", "family": "ordinal", "scale": "1..7"}),
    "binomial": (30, {"formula": f"shares ~ {CROSSED_TERMS}", "family": "binomial"}),
}
PATRON_COUNT = 20
RNG = np.random.default_rng()


@cache
def load_inline_content(name):
    """Return the theory, cue or world as inline content, since the HTTP API rejects paths."""
    if name == "theory":
        options = {"scale": "1..7", "rename": {"pride": "happy", "disappointment": "sad"}}
        formula = "happy + sad ~ score + (1 | rater)"
        return laytheory.fit(EXAMPLES_DIRECTORY / "exams.csv", formula, **options).theory.to_data()
    if name == "cue":
        options = {"situation": "event", "scale": "1..7"}
        return laytheory.fit_cue(
            EXAMPLES_DIRECTORY / "postures.csv", "posture", **options
        ).cue.to_data()
    return Document(EXAMPLES_DIRECTORY / "boss-worker.world.yaml").content


def generate_lottery_case():
    prize_count = RNG.integers(2, 7)
    prizes = (RNG.uniform(-0.2, 1, prize_count) * 10 ** RNG.uniform(0, 4)).tolist()
    wheel = {"prizes": prizes, "chances": RNG.dirichlet(np.ones(prize_count)).tolist()}
    return "lottery", wheel, {"won": prizes}


def generate_game_case():
    situation = {"game": "split-or-steal", "pot": 10 ** RNG.uniform(0.3, 5.3), "player": "split"}
    return "game", situation, {"opponent": ["split", "steal"]}


def generate_agents_case():
    actions = ["doNothing", "fire", "reduceWage"]
    rounds = RNG.choice(actions, RNG.integers(1, 5)).tolist()
    history = [turn for action in rounds for turn in ({"boss": action}, {"worker": None})]
    situation = {"world": load_inline_content("world"), "observer": "boss", "history": history}
    return "agents", situation, {"action": actions}


def generate_fitted_case():
    scores = RNG.uniform(30, 100, 3).tolist()
    return load_inline_content("theory"), {"score": {"one_of": scores}}, {"score": scores}


def generate_event_case():
    names = RNG.choice(["unpleasantness", "own_control", "effort", "urgency"], 3, replace=False)
    situation = dict(zip(names.tolist(), RNG.integers(1, 6, 3).tolist(), strict=True))
    return "event", situation, {"others_responsibility": [1, 3, 5]}


def generate_story_case():
    return "event", {"story": generate_sentence()}, {"others_responsibility": [1, 3, 5]}


def generate_jpeg():
    from PIL import Image

    buffer, face = io.BytesIO(), Image.open(EXAMPLES_DIRECTORY / "smiling.png").convert("RGB")
    face.rotate(RNG.uniform(-20, 20)).save(buffer, "jpeg")
    return buffer.getvalue()


def generate_sentence():
    actions = ["grins", "sobs", "slams the door", "shrugs", "trembles", "cheers"]
    return f"She {RNG.choice(actions)} for {RNG.integers(10**6)} seconds."


CASE_GENERATORS = {
    "lottery": generate_lottery_case,
    "game": generate_game_case,
    "agents": generate_agents_case,
    "fitted": generate_fitted_case,
}
CASE_GENERATORS |= {"event": generate_event_case, "story": generate_story_case}
CUE_GENERATORS = {
    "none": None,
    "said": lambda: str(RNG.choice(["wow", "dang", "yay", "meh"])),
    "face": lambda: {"valence": RNG.uniform(-1, 1), "arousal": RNG.random()},
    "looks": lambda: dict(zip(["sad", "happy"], RNG.dirichlet([1, 1]), strict=True)),
    "felt": lambda: {"happy": RNG.random()},
    "rated": lambda: {
        "cue": load_inline_content("cue"),
        "is": str(RNG.choice([*load_inline_content("cue")["values"]])),
    },
    "photo": lambda: {"data": base64.b64encode(generate_jpeg()).decode()},
    "text": generate_sentence,
}


def build_request_body(verb, theory_name, cue_kind, scenario_count):
    def generate_scenario():
        theory, situation, options = CASE_GENERATORS[theory_name]()
        scenario = {"theory": theory, "situation": situation}
        scenario["cues"] = (
            [{cue_kind: CUE_GENERATORS[cue_kind]()}] if CUE_GENERATORS[cue_kind] else []
        )
        if cue_kind == "felt" and theory_name in ("lottery", "fitted"):
            # The scales of these theories start at 1.
            scenario["cues"][0]["felt"]["happy"] += RNG.integers(1, 7).item()
        plan_request = {"goal": {"happy": 1}, "options": options}
        return scenario | ({"plan": plan_request} if verb == "plan" else {})

    return json.dumps([generate_scenario() for _ in range(scenario_count)]).encode()


def post_request(session, url, *args, **kwargs):
    response = session.post(url, *args, **kwargs)
    if not response.ok:
        raise RuntimeError(response.text)


def measure_interfaces(name, typical_size, measure_python, measure_command, measure_http):
    """Return a table row that compares the three interfaces at three sizes.

    Each `measure_` function takes a size and returns seconds. `measure_command` also returns the
    peak memory in MB.
    """
    # Warm up, so that imports and model loading are not timed.
    measure_python(1)
    measure_http(1)
    sizes = [1, typical_size, 10 * typical_size]
    python_seconds = [
        min(measure_python(size) for _ in range(3 if size == 1 else 1)) for size in sizes
    ]
    command_measurements = [measure_command(size) for size in sizes]
    startup_seconds, _ = command_measurements[0]
    largest_batch_seconds, peak_mb = command_measurements[-1]
    http_seconds = [min(measure_http(size) for _ in range(3 if size == 1 else 1)) for size in sizes]
    durations = [
        *python_seconds,
        *(duration for duration, _ in command_measurements),
        *http_seconds,
    ]
    ratios = [
        python_seconds[2] / python_seconds[1],
        (largest_batch_seconds - startup_seconds) / python_seconds[2],
        http_seconds[2] / python_seconds[2],
    ]
    return [
        name,
        f"{typical_size:,}",
        *(
            f"{1000 * duration:,.0f}" if duration > 0.01 else f"{1000 * duration:.1f}"
            for duration in durations
        ),
        *(f"{ratio:.1f}" for ratio in ratios),
        f"{peak_mb:.0f}",
    ]


def measure_verb(verb, theory_name, cue_kind, input_path, send_request):
    def measure_python(size):
        input_path.write_bytes(build_request_body(verb, theory_name, cue_kind, size))
        return measure_median_seconds(
            lambda: getattr(laytheory, verb)(input_path).to_json().encode(), 1
        )

    def measure_command(size):
        input_path.write_bytes(build_request_body(verb, theory_name, cue_kind, size))
        return measure_process(CLI_PATH, verb, input_path, "--json")

    def measure_http(size):
        return measure_median_seconds(
            partial(send_request, verb, build_request_body(verb, theory_name, cue_kind, size)), 1
        )

    typical_size = TYPICAL_SIZE_BY_CUE.get(cue_kind, TYPICAL_SIZE_BY_THEORY[theory_name])
    return measure_interfaces(
        f"{verb} {theory_name} {cue_kind}",
        typical_size,
        measure_python,
        measure_command,
        measure_http,
    )


def generate_ratings_csv(row_count):
    """Return CSV text in which each rater rates 10 of 40 items."""
    rater, item = np.arange(row_count) // 10, RNG.integers(40, size=row_count)
    win, hope = RNG.uniform(0, 100, row_count).round(1), np.array(["low", "mid", "high"])[item % 3]
    latent = (
        1.5 + win / 40 + rater % 3 / 2 + item % 3 / 2 + item % 7 / 5 + RNG.normal(size=row_count)
    )
    happy = latent.round().clip(1, 7).astype(int)
    lines = map(
        "r{},i{},{},{},{},{}\n".format, rater, item, win, hope, happy, 1 * (happy > 4), strict=True
    )
    return "rater,item,win,hope,happy,shares\n" + "".join(lines)


def measure_fit(kind, input_path, send_request):
    typical_size, options = FIT_CASES[kind]
    flags = [f"--{key}={value}" for key, value in options.items()]

    def write_ratings(size):
        input_path.write_text(generate_ratings_csv(100 * size))
        return input_path

    def measure_python(size):
        path = write_ratings(size)
        return measure_median_seconds(lambda: laytheory.fit(path, **options).to_json(), 1)

    def measure_http(size):
        files = {"file": (input_path.name, write_ratings(size).read_bytes())}
        return measure_median_seconds(partial(send_request, "fit", options, files=files), 1)

    return measure_interfaces(
        f"fit {kind}, in hundreds of rows",
        typical_size,
        measure_python,
        lambda size: measure_process(CLI_PATH, "fit", write_ratings(size), *flags, "--json"),
        measure_http,
    )


def measure_scene(input_path, send_request):
    """Time a tavern scene in which each event is followed by a query for feelings."""
    world = crowds.build_tavern_world(PATRON_COUNT)
    input_path.write_text(json.dumps(world))

    def generate_requests(size):
        for event in itertools.islice(crowds.generate_events(PATRON_COUNT, RNG.random()), size):
            yield event
            yield {"do": "feelings", "about": f"p{RNG.integers(PATRON_COUNT)}"}

    def generate_request_lines(size):
        return "".join(json.dumps(request) + "\n" for request in generate_requests(size))

    def measure_python(size):
        def run_session():
            session = SceneSession(laytheory.Scene(input_path))
            return [json.dumps(reply) for reply in session.iter_replies(io.BytesIO(text))]

        text = generate_request_lines(size).encode()
        return measure_median_seconds(run_session, 1)

    def measure_http(size):
        scene_requests = [{"do": "open", "world": world}, *generate_requests(size)]
        return measure_median_seconds(
            lambda: [
                send_request("scene", json=request | {"scene": "main"})
                for request in scene_requests
            ],
            1,
        )

    return measure_interfaces(
        "scene, in events",
        100,
        measure_python,
        lambda size: measure_process(
            CLI_PATH, "run", input_path, stdin=generate_request_lines(size)
        ),
        measure_http,
    )


def measure_perceive(directory, send_request):
    def write_images(size):
        paths = [directory / f"{index}.jpg" for index in range(size)]
        for path in paths:
            path.write_bytes(generate_jpeg())
        return paths

    def measure_http(size):
        files = [("image", (path.name, path.read_bytes())) for path in write_images(size)]
        return measure_median_seconds(
            partial(send_request, "perceive", {"whole": "true"}, files=files), 1
        )

    return measure_interfaces(
        "perceive",
        4,
        lambda size: measure_median_seconds(
            partial(
                lambda paths: laytheory.perceive(paths, whole=True).to_json(), write_images(size)
            ),
            1,
        ),
        lambda size: measure_process(
            CLI_PATH, "perceive", *write_images(size), "--whole", "--json"
        ),
        measure_http,
    )


def main(filter_words=()):
    with (
        start_server() as (port, _),
        tempfile.TemporaryDirectory() as directory_name,
        requests.Session() as session,
    ):
        directory, session.trust_env = Path(directory_name), False

        def send_request(endpoint_name, *args, **kwargs):
            post_request(session, f"http://127.0.0.1:{port}/api/{endpoint_name}", *args, **kwargs)

        jobs = {
            combination: partial(
                measure_verb, *combination, directory / "scenarios.json", send_request
            )
            for combination in itertools.product(
                ["predict", "explain", "plan"], CASE_GENERATORS, CUE_GENERATORS
            )
        }
        jobs |= {
            ("fit", kind): partial(measure_fit, kind, directory / "study.csv", send_request)
            for kind in FIT_CASES
        }
        jobs["scene",] = partial(measure_scene, directory / "tavern.json", send_request)
        jobs["perceive",] = partial(measure_perceive, directory, send_request)
        rows = [job() for names, job in jobs.items() if set(filter_words) <= set(names)]
    timing_columns = [
        f"{interface} {size}"
        for interface in ["Python", "command", "HTTP"]
        for size in ["1", "n", "10n"]
    ]
    header = ["", "n", *timing_columns, "10n / n", "command / Python", "HTTP / Python", "peak MB"]
    print_table("Milliseconds; the ratios are at 10n, without the command's start-up", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
