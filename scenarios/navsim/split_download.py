"""Downloads the official split files once, from a pinned commit of NAVSIM."""

from pathlib import Path

from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import cache_folder

COMMIT = "0a380a9063d7162ec93d0f51e9990ebac585f720"
SPLITS_IN_DEVKIT = "navsim/planning/script/config/common/train_test_split"
SOURCE_URL = f"https://raw.githubusercontent.com/autonomousvision/navsim/{COMMIT}/{SPLITS_IN_DEVKIT}/"

# Each split's scene filter.
OFFICIAL_SPLITS = {
    "mini": "all_scenes",
    "navhard_two_stage": "navhard_two_stage",
    "navmini": "navmini",
    "navtest": "navtest",
    "navtrain": "navtrain",
    "private_test_hard_two_stage": "private_test_hard_two_stage",
    "test": "all_scenes",
    "trainval": "all_scenes",
    "warmup_two_stage": "warmup_two_stage",
}
SHA256 = {
    "mini": "9106b1597dc1c5e1626c04ab46923420fd8bf9c8e11e90377fe1e49ea20bed96",
    "navhard_two_stage": "03c0eb24bab11fa66cb7c22b65b177e9e962d6733de79374d47886f799e3d74f",
    "navmini": "63d2ce02900d22bcc5d1e3b1eaf93a4728b59c54e0a817d127092e9884ec4748",
    "navtest": "332051b7db0e2824d86880b7b83b8619426c0ac4b741e89bd2f9955eb55467ec",
    "navtrain": "537934b727096a10f8202d50d67a459d8d17f62c11dbcbfe1126798a32addf5c",
    "private_test_hard_two_stage": "c2573caf6d4991b1dcafb61145c5324bdec3a9ae5185378876edaaca4754571c",
    "test": "3f598da686c6bf6498d9fc3240dbfe7c08c9f1d378c8869b13d972241cb96eae",
    "trainval": "af6a3332af89ff84bec244ba6e79dbf57263cee18e500d0575ff6bf2a2579f9d",
    "warmup_two_stage": "aee25e6f3a6c727884297ad6fa391d9999a6e5c10f1f642d17996af449b85f38",
    "scene_filter/all_scenes": "0a2201c98069f3b27cbcd06bbe205b51348c209e42a13d83231df8125cf8d968",
    "scene_filter/navhard_two_stage": "b61d11cb30666a6648c7e9b1f72058a399e1cffe3f20701f251df5208628aee0",
    "scene_filter/navmini": "fb5b24dae37b346d95d10623e737e13e9d5e22156ebd151092eb7dacf66a8657",
    "scene_filter/navtest": "46a60ff79c4bee40da8a6234c7dde2f4e77fac882cf332445427dc5bbeffa6e2",
    "scene_filter/navtrain": "5f3c406a06c961e75d69d33bc127acd5704a3a440a7186bfa2212493ecf9fc01",
    "scene_filter/private_test_hard_two_stage": "119845a86b35c808f76f3026699a40a8aa437c73c66934a8566640d037f243b2",
    "scene_filter/warmup_two_stage": "d4570ec6d1f6dcd01f102722c0127cdfead271ba785e3eebf0f8429b10ffc3c6",
}


def download_split(name: str) -> Path:
    """The split's file in the cache, with its scene filter beside it. Files already there are checked, not fetched."""
    import pooch

    folder = cache_folder() / "splits" / COMMIT[:7]
    files = {f"{stem}.yaml": SHA256[stem] for stem in (name, f"scene_filter/{OFFICIAL_SPLITS[name]}")}
    try:
        (folder / "scene_filter").mkdir(parents=True, exist_ok=True)
        store = pooch.create(folder, SOURCE_URL, registry=files)
        for file in files:
            store.fetch(file)
    except (OSError, ValueError) as error:  # no connection, or a wrong checksum
        places = "".join(f"\n  {SOURCE_URL}{file}\n    as {folder / file}" for file in files)
        raise DataError(
            f"Cannot download the split {name}: {error}\n"
            f"Set NAVSIM_DEVKIT_ROOT to a checkout of NAVSIM, or save these files yourself:{places}"
        ) from error
    return folder / f"{name}.yaml"
