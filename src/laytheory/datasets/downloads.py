"""The third-party data sets, which are read from a local directory or downloaded and cached."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pooch
import requests

from laytheory.utils.cache import get_cache_directory
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.files import StrPath, translate_os_errors
from laytheory.utils.options import format_option

DATA_DIRECTORY_ENV_VAR = "LAYTHEORY_DATA"
_DOWNLOAD_TIMEOUT_SECONDS = 30


def resolve_data_directory(data_directory: StrPath | None) -> StrPath | None:
    """Return `data_directory`, or else the value of LAYTHEORY_DATA, or else None."""
    return data_directory or os.environ.get(DATA_DIRECTORY_ENV_VAR)


@dataclass(frozen=True)
class Dataset:
    """A data set's files, with their download location and checksums.

    Attributes:
        name: The name of the data set's subdirectory in the data directory and in the cache.
        base_url: The URL prefix of the files. If it is empty, the user must supply them.
        checksums: The SHA-256 digest of each file, by filename.
        subdirectories: The path below `base_url` of each file that is not directly under it.
    """

    name: str
    base_url: str = ""
    checksums: Mapping[str, str] = field(default_factory=dict)
    subdirectories: Mapping[str, str] = field(default_factory=dict)

    def resolve_file(self, filename: str, data_directory: StrPath | None = None) -> Path:
        """Return the path of `filename`. A download is verified, and a local file is trusted."""
        data_directory = resolve_data_directory(data_directory)
        if not data_directory and self.base_url:
            return self._download_file(filename)
        hint = (
            f"Set {format_option('data')} or {DATA_DIRECTORY_ENV_VAR} to the directory that "
            f"contains {self.name}/"
        )
        if not data_directory:
            raise InputError(f"{self.name}/{filename} has no download. {hint}.", option="data")
        path = Path(data_directory).expanduser() / self.name / filename
        if not path.is_file():
            if self.base_url:
                hint += ", or set neither to download the data"
            raise InputError(
                f"the data directory has no {self.name}/{filename}. {hint}.",
                source=str(data_directory),
                option="data",
            )
        return path

    def _download_file(self, filename: str) -> Path:
        cache_path = get_cache_directory() / self.name
        url = self.base_url + self.subdirectories.get(filename, "") + filename
        checksum = f"sha256:{self.checksums[filename]}"
        downloader = pooch.HTTPDownloader(timeout=_DOWNLOAD_TIMEOUT_SECONDS)
        with translate_os_errors("write to", cache_path):
            try:
                directory, basename = (cache_path / filename).parent, Path(filename).name
                return Path(
                    pooch.retrieve(url, checksum, basename, directory, downloader=downloader)
                )
            except requests.RequestException as error:
                message = f"the download failed ({type(error).__name__})"
            except ValueError:
                message = "the download does not match its checksum, and was discarded"
        hint = (
            f"Try again, or put a copy in DIR/{self.name}/ and pass {format_option('data', 'DIR')}."
        )
        raise InputError(f"{message}. {hint}", source=url)


_AFFCOG_URL = (
    "https://raw.githubusercontent.com/desmond-ong/affCog/80cb487d9ae86d10620acc4072faf9ba704d9d72"
)
WHEEL = Dataset(
    "wheel",
    f"{_AFFCOG_URL}/data/",
    {
        "expt1data.csv": "a9cf4f1e90e34ea3b238573664c62b735003abcda50b8f47b2ca25544f0fce53",
        "expt2data.csv": "d4a5614fc68b104a4110a854eb2d31d1f01742b62bdb90b3000ff8887f7b87b3",
        "expt3data.csv": "256e4ef5115d5c3f85d50f2b03991ec48b0465cf9c4dc4d1be071269c84d41cf",
        "expt4data.csv": "614ebbd4e487ece057cbbc831b55f641bf264ffc6831cdf313487bf39ee5fc35",
    },
)
FACES = Dataset(
    "wheel",
    f"{_AFFCOG_URL}/Experiment3/",
    {
        "faces/aface_1.bmp": "b1d3318329836d159cfc6e465170858867c23ff49b8df86b5d92209eb64ea949",
        "faces/aface_2.bmp": "eb649194ca6fa1a3380d8b0743221a9c644558a3b1b8295955b7c91e7c6c93c3",
        "faces/aface_3.bmp": "6fe9fddcaa72c5c26e9d9266b367ba85e0c53777e273240983bac0dff2bd6e71",
        "faces/aface_4.bmp": "96f86c45db98f699a91504fb8c15a640e15fbb83b90245144790466e05272aa1",
        "faces/aface_5.bmp": "d0ad06c56028e9b6944119ea20c7988f36eb9faa82f47e00ded96a2fccbad6ca",
        "faces/aface_6.bmp": "4cea76fe0ccfd9ca51c5ea98fc9352c261babdaa525e5d1515208df7c3cf18f9",
        "faces/face_-1_2_1.bmp": (
            "4199195e96edef5f7159f2cf7c610f0838a494992db66db768c4f571b922fcbe"
        ),
        "faces/face_-2_1_1.bmp": (
            "62e8750b1f7c7b9b1932614cf5c3d93cb092f4195ffb86c7d5b1c5eafaf9af5c"
        ),
        "faces/face_-2_3_1.bmp": (
            "f53c996b8cedf2a862d50b52de1b8d1e679e42bc7bc9a2bbbcd4785483cac0b0"
        ),
        "faces/face_-3_0_1.bmp": (
            "6c4f0497d7b1632f5d8b28cacb15ff24c92f677e14520634b2a52014ef387267"
        ),
        "faces/face_-3_4_1.bmp": (
            "8eaf8583f5c83c3c7dcd72f27b2f90453c999cb97045287cc09b96860768b036"
        ),
        "faces/face_0_0_1.bmp": "32cc23dfcce5cf435c97cee02c12a5c2cf3a4ce71f254f26129d063d7c02912a",
        "faces/face_0_4_1.bmp": "44fbe7a0d060eb4deb09b7005b201694e9ad849bde24358794e8c4025d1975ea",
        "faces/face_1_2_1.bmp": "d72ec94646beb43cec1f6d9063fb98fa45e23f950f67c207a4139b8bb9e0a51f",
        "faces/face_2_1_1.bmp": "7c6cfdf746a16bf731d67fb5c778a49dd03cc687dc2c3b51d8185fd3ce16d8e5",
        "faces/face_2_3_1.bmp": "5caa547934a68fc620ad7d5146e71ae396859871ab7967f50b468149a46e5155",
        "faces/face_3_0_1.bmp": "14289d5fc8fa77510cde54c5886da00354c4b644674e95c962ac70e087028547",
        "faces/face_3_4_1.bmp": "f7103c1dde4352b779c4437500332fc096fd455011e64a9e09201382408a8655",
    },
)
SPLIT_OR_STEAL = Dataset(
    "split-or-steal",
    "https://raw.githubusercontent.com/daeh/computed-appraisals/"
    "d0661fc4bd6acd544d992e713880477a990634c7/dataIn/",
    {
        "exp6/participant_data_composite.csv": (
            "246a9097ddcb8771fd0868894a0807ec7c68003e51090f2442374ab161417d20"
        ),
        "exp6/trial_data_composite.csv": (
            "96d61a650ae46d966288e2b14a0c042565dfa26a7591729a05f909bd0570cbf8"
        ),
        "exp7/participant_data_composite.csv": (
            "72aadf19535ba72485d6c5dfc9b1f4924bcbfb06dae695a67116d2ff7cb631db"
        ),
        "exp7/trial_data_composite.csv": (
            "52a75d516efc9f7f6fef0267008541d0db70b97f42d77c3b3275c02932519307"
        ),
        "exp9/participant_data_composite.csv": (
            "0d04270649bf1f06a82fdd0fe7619f169af54febc89d44f485dc70790057b3ac"
        ),
        "exp9/trial_data_composite.csv": (
            "c3cb10ee823e803fd11d79e0ae8cdbf867f508367f08eddc2c096cacfe656162"
        ),
        "exp11/participant_data_composite.csv": (
            "3dd703b022c9ea7edaf9fb999d73c5ac588a6eac7013ae714c512549f70809f5"
        ),
        "exp11/trial_data_composite.csv": (
            "c9bb4c54f328d2cfbbf46473b3d300d98cf1624ec4b0bf3a7aaa49ff4a8d1f85"
        ),
    },
)
ULTIMATUM = Dataset(
    "ultimatum",
    "https://raw.githubusercontent.com/jpheffne/NC_emotion_classify/"
    "5ece09eef0e666e30caea25c13014f3e526eb47d/data/behavioral/",
    {
        "ug_data.csv": "b4d8f2522f76189e8566f6702e1ae521743065c28fe5096a2761e820c3544de4",
        "emo_classify_all.csv": "ecd535479a3578c8698905abbefde8d616da7c1ba4567696251d17a7d0b3f09e",
    },
)
# Only the checksums of scaled copies are known, so a download of the originals cannot be verified.
PORTRAITS = Dataset("portraits")
# The URL is that of a third party's copy of crowd-enVENT.
EVENTS = Dataset(
    "events",
    "https://raw.githubusercontent.com/aminbana/emo-llm/"
    "8d4ed2312aa7ac8783552ba3614d798e45462711/data/",
    {
        "enVent_gen_Data.csv": "941683c991923cdecf2953c4c945227bbbd3678b96139564c7ed68cb432c5a2c",
        "enVent_val_Data.csv": "395c940e4f4189ff170201ea71c9120935c8ab01307a99b707f09e75b60973f0",
    },
)
VIGNETTES = Dataset(
    "vignettes",
    "https://raw.githubusercontent.com/onionater/NDE_dim2/f2da511cfa68594c256865be757e50a8fea1a0aa/",
    {
        "NDE_stims.csv": "42c6360ab7c2703edeab372cdffd11500a7861b3c39da7840427f3c955588749",
        "NDE_dimdl2.csv": "2b52ac20f25ab7972071753f20efad49d014d9ee608c54f843b0cd9d0047017a",
    },
    {"NDE_stims.csv": "task/appdata/", "NDE_dimdl2.csv": "data/DIM_data/sqldata/"},
)
_STORY_BATCH_CHECKSUMS = {
    "batch_0.json": "9b1ddb6c90d7169cf669cf0023734b1849fbb22c9ee38306e51e98e72ed7745f",
    "batch_1.json": "4fb896c368b218425de4365f9b1802a75ef76de16f5d294cb23985f34577211d",
    "batch_2.json": "136519f0d78cc0efd70b3d0d2e2fbd4ee3d5bafc08d8e40ae213047bfa2abb9f",
    "batch_3.json": "293331bb3446e5b2a3ba710e23ff2c3766727ea819bfc13d9cb6e0fa330c02da",
    "batch_4.json": "074e7e03a3c08003b322c1fff194422750a1a1fc449ddb3ad583a501f557dcc9",
    "batch_5.json": "ebcd408bddd253e83677391e0f29c9567527e95c82dc2415fcdabbf15c2fd12c",
    "batch_6.json": "86a2b59a701ccbf1d4d4ea3097adc72a736bfe752685fe95a06b28d256a70e13",
    "batch_7.json": "82bf0999b8f11872db48dbca7e18cb402319517425c5b83e89fc65b88bc26f9c",
    "batch_8.json": "a71ba77362bd41547618ccaf443b5a0480b2286afaba8a7a6361291449ad0a24",
    "batch_9.json": "cb136299c5a13aae819761dbd67e0d01aae3b2a1b463ba78dd3ce5e8f1948963",
    "batch_10.json": "327adf5738ad4a1f499d18eafa7391a31a6eccd3422c070a50f336a3b9dd3e63",
    "batch_11.json": "b736e907d297997d1c50d2b7fc99a8b96a3b534c5722dfa2ba85943348300dd5",
    "batch_12.json": "87714f459a1cb001f6a865a8d0c8a84e89b02c2134cab289aa5323b415268154",
    "batch_13.json": "66dd7d9787904b3388b76705e81b8728b79e67849e6402bfdbfbefe712272e90",
    "batch_14.json": "f670641af338d58ee7c508bb7a174e8ec0b649c72c82cfc63ab3e37f01a507e9",
    "batch_15.json": "939c568992d813b16e752b0aa9c48afc609232675e6948376549eedd526f1146",
}
STORIES = Dataset(
    "stories",
    "https://raw.githubusercontent.com/kanishkg/affective-cog/"
    "82e0e119ea962a731961f50765af60f11c1a19f5/code/",
    {
        "participant_data.json": "d8e521f65ed10cf8690027a6f158c43906d50b8341866237b5541d6640d69185",
        **_STORY_BATCH_CHECKSUMS,
    },
    {
        "participant_data.json": "analysis/",
        **dict.fromkeys(_STORY_BATCH_CHECKSUMS, "prolific-exp-1/"),
    },
)
PHOTOS, EMOTIC = Dataset("photos"), Dataset("emotic")
DATASETS = {
    "wheel": WHEEL,
    "faces": FACES,
    "split-or-steal": SPLIT_OR_STEAL,
    "ultimatum": ULTIMATUM,
    "events": EVENTS,
    "vignettes": VIGNETTES,
    "stories": STORIES,
}


def fetch_dataset(name: str, data_directory: StrPath | None = None) -> list[Path]:
    """Return the paths of all the files of the data set `name`, downloading them if needed."""
    if name not in DATASETS:
        raise InputError(format_unknown_name("data set", name, DATASETS))
    return [
        DATASETS[name].resolve_file(filename, data_directory)
        for filename in DATASETS[name].checksums
    ]
