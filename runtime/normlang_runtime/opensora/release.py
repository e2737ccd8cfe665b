"""Where the two released checkpoints are."""

from pathlib import Path

from normlang.errors import InputError

BACKBONE_FILE = "Open_Sora_v2_Video_DC_AE.safetensors"
AUTOENCODER_FILE = "F32T4C128_AE.safetensors"


def locate(source: str, file: str) -> Path:
    """`file` in the folder `source`, or else in the Hugging Face repository of that name, downloaded once."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder / file
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, file))
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{source}: not a folder, and Hugging Face gave no {file} by that name: {reason}") from None
