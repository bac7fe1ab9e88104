"""Downloads from Hugging Face, made only when the user names something there."""

from pathlib import Path

from auramask_rt.runtime.errors import AurartError, require_extra


def download(repo: str, patterns: list[str]) -> Path:
    """Download the repo's files that match `patterns`, and return the folder that holds them."""
    require_extra("hub", "huggingface_hub")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repo, allow_patterns=patterns))
    except Exception as error:  # the hub's errors vary with its HTTP client
        raise AurartError(
            f"can't download from https://huggingface.co/{repo} ({type(error).__name__}). "
            "Fetch the model another way and give its path."
        ) from error
