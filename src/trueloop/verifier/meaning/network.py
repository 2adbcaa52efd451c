"""What both local models need: their files, from the hub or a folder, and ONNX Runtime to run them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.extras import needs

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Origin(NamedTuple):
    """Where a model's files are."""

    name: str
    """A folder, or a model on the Hugging Face hub."""
    revision: str | None = None

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_dir()

    def file(self, name: str) -> Path:
        """Downloads it if need be, with a progress bar."""
        if self.is_folder:
            return Path(self.name, name)
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.name, name, revision=self.revision))


@contextlib.contextmanager
def loading(origin: Origin) -> Iterator[None]:
    """Around the loading of a model: whatever goes wrong is told in one line."""
    try:
        with needs("entailment", "the local model"):
            import onnxruntime  # noqa: F401  Before anything is downloaded.

            yield
    except (InputError, BrokenEnvironment):
        raise
    except Exception as error:  # The hub and the readers of its files have no narrower class in common.
        cause = str(error).partition("\n")[0]
        raise BrokenEnvironment(f"the local model '{origin.name}' cannot be loaded: {cause}") from None


class Network:
    """Reads one text, or one pair, on one thread. Texts are read side by side, which wastes less than splitting one."""

    def __init__(self, network: Path | bytes, tokenizer_file: Path, most_tokens: int) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(most_tokens)
        self._tokenizer = tokenizer.compile()

    def run(self, *texts: str) -> "NDArray[np.float32]":
        whole = [text.encode(errors="replace").decode() for text in texts]  # JSON can hold half a character.
        encoded = self._tokenizer.encode(whole if len(whole) > 1 else whole[0], encode_special_tokens=True)
        given = {"input_ids": encoded.ids, "attention_mask": encoded.attention_mask, "token_type_ids": encoded.type_ids}
        inputs = {each.name: [given[each.name]] for each in self._session.get_inputs()}
        output: NDArray[np.float32] = self._session.run(None, inputs)[0][0]
        return output
