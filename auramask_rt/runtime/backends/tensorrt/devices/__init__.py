"""The little of CUDA that running an engine needs, through whichever library is installed."""

from auramask_rt.runtime.backends.tensorrt.devices.base import Device
from auramask_rt.runtime.errors import AurartError, install_command, is_installed


def open_device() -> Device:
    """Open the first visible NVIDIA GPU, or raise `AurartError` with the reason."""
    # cuda-bindings first, since PyCUDA has no CUDA graphs.
    if is_installed("cuda.bindings"):
        from auramask_rt.runtime.backends.tensorrt.devices.cuda_bindings import CudaBindingsDevice

        return CudaBindingsDevice()
    if is_installed("pycuda"):
        from auramask_rt.runtime.backends.tensorrt.devices.pycuda import PyCudaDevice

        return PyCudaDevice()
    raise AurartError(f"neither cuda-bindings nor PyCUDA is installed; {install_command('tensorrt-rtx')}")


def gpu_name() -> str:
    """Return the GPU's name, or raise `AurartError` with the reason if there is no GPU to use."""
    device = open_device()
    device.close()
    return device.name
