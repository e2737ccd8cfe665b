"""What `--scene` may name, and which reader takes it."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from normlang.errors import InputError
from normlang.scene.readers.argoverse import read_argoverse, scenario_in
from normlang.scene.readers.commonroad import read_commonroad
from normlang.scene.readers.entry import suggestion
from normlang.scene.readers.nuscenes import NuScenes, tables_in
from normlang.scene.readers.written import read_scene
from normlang.scene.recording import Recording
from normlang.scene.scene import Scene

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).with_name("builtin").glob("*.yaml"))}
_SUFFIXES = {".yaml", ".yml", ".xml", ".parquet"}


def find(source: str | Path) -> list[Path]:
    """The scenes under a folder or in a nuScenes data root, in order; or just `source`, if it is one scene."""
    path = _resolve(source)
    if not path.is_dir():
        return [path]
    if found := list(_scenes_under(path)):
        return found
    raise InputError(f"{path}: holds no scene (YAML, CommonRoad XML, Argoverse 2 or nuScenes)")


def load(source: str | Path, *, at: float | None = None, ego: str | int | None = None) -> Scene:
    path = _resolve(source)
    if path.is_dir() or not path.exists() or path.suffix.lower() in (".xml", ".parquet"):
        return read_recording(path).scene(at, ego)
    if at or ego is not None:
        raise InputError(f"{path}: --at and --ego choose within a recording, and this is a written scene")
    return read_scene(path)


def read_recording(source: str | Path) -> Recording:
    """Read an Argoverse 2, CommonRoad or nuScenes recording once, to cut many scenes from it."""
    path = _resolve(source)
    if path.is_dir():
        if file := scenario_in(path):
            return read_argoverse(file, path.absolute().name)
        scenes = find(path)
        raise InputError(f"{path}: is a folder of {len(scenes)} scenes; name one, such as {scenes[0]}")
    if not path.exists():
        return _nuscenes(path.parent.absolute()).recording(path.name)
    return read_argoverse(path, path.stem) if path.suffix.lower() == ".parquet" else read_commonroad(path)


def _resolve(source: str | Path) -> Path:
    """A path that exists, or DATA_ROOT/scene-0061 for a scene of nuScenes, which has no file of its own."""
    path = Path(source)
    if str(source) in BUILT_IN and not path.is_file():
        return BUILT_IN[str(source)]
    try:
        if path.exists() or tables_in(path.parent):
            return path
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    hint = "" if path.suffix or path.parent.name else f", and no such built-in scene; {suggestion(path.name, BUILT_IN)}"
    raise InputError(f"{source}: no such file or folder{hint}")


def _scenes_under(root: Path) -> Iterator[Path]:
    for name, subfolders, files in os.walk(root):
        folder = Path(name)
        subfolders[:] = sorted(one for one in subfolders if not one.startswith((".", "__")))
        scenes = [folder / file for file in sorted(files) if Path(file).suffix.lower() in _SUFFIXES and file[0] != "."]
        if len(scenes) == 1 and scenario_in(folder):
            yield folder
        elif tables_in(folder):
            yield from (folder / scene for scene in _nuscenes(folder.absolute()).names)
            subfolders.clear()
        else:
            yield from scenes


@lru_cache(maxsize=1)
def _nuscenes(folder: Path) -> NuScenes:
    """The full tables take long to read, and a data root's scenes are asked for one after another."""
    return NuScenes(folder)
