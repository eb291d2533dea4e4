"""A device that is not the CPU, on any machine.

Its tensors report the device `meta` and hold CPU numbers. As on a GPU, they cannot be mixed with
CPU tensors or turned into NumPy arrays, and as on Apple's GPUs they cannot be float64.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")

aten = torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_FROM_VALUES = (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor)


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("the pretend device has no float64")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        with torch.inference_mode(values.is_inference()):
            made = cls._make_wrapper_subclass(
                cls, values.shape, **layout, dtype=values.dtype, device=DEVICE
            )
        made.values_on_cpu = values
        return made

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    def __reduce_ex__(self, protocol):
        return self.values_on_cpu.__reduce_ex__(protocol)

    def __repr__(self):
        return f"Pretend({self.values_on_cpu})"

    def tolist(self):
        return self.values_on_cpu.tolist()

    def __format__(self, style):
        return format(self.values_on_cpu, style)


def _run(function, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
    there = any(isinstance(each, Pretend) for each in tensors)
    target = kwargs.get("device")
    if not there and target != DEVICE:
        return function(*args, **kwargs)
    packet = function.overloadpacket
    here = [each for each in tensors if not isinstance(each, Pretend) and each.ndim]
    takes_cpu_indices = packet in _INDEXING and isinstance(args[0], Pretend)
    if takes_cpu_indices:
        here = [each for each in here if not any(each is index for index in args[1])]
    if there and here and packet is not aten.copy_:
        raise RuntimeError(f"{function}: expected all tensors to be on the same device")

    plain, keywords = tree_map_only(Pretend, lambda each: each.values_on_cpu, (args, kwargs))
    result = function(*plain, **keywords | ({"device": torch.device("cpu")} if target else {}))
    if target not in (None, DEVICE) or (packet is aten.copy_ and not isinstance(args[0], Pretend)):
        return result
    wrapped = tree_map_only(torch.Tensor, Pretend, result)
    if not there or wrapped is None:
        return wrapped
    return return_and_correct_aliasing(function, args, kwargs, wrapped)


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """Calls that torch takes apart before any operator sees them, and would lose values in."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], Pretend):
            return torch.tensor(args[1], **{"dtype": args[0].dtype, **kwargs}).to(DEVICE)
        if function is torch.Tensor.to and args[1:] and isinstance(args[1], Pretend):
            return aten._to_copy(args[0], device=DEVICE, dtype=args[1].dtype)
        if function is torch.Tensor.quantile:  # It picks a type for its ranks by the device.
            return function(args[0].cpu(), *args[1:], **kwargs).to(args[0].device)
        if function in _FROM_VALUES and str(kwargs.get("device")) == str(DEVICE):
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            place = args[1] if isinstance(args[1], tuple) else (args[1],)
            place = tuple(torch.tensor(p) if isinstance(p, list) else p for p in place)
            values = [torch.as_tensor(each, dtype=args[0].dtype) for each in args[2:]]
            args = (args[0], place, *values) if isinstance(args[0], Pretend) else args
        return function(*args, **kwargs)


@contextmanager
def pretend_device():
    """Inside this block, `DEVICE` works, and a Trainer for the CPU runs there."""
    autocast = torch.autocast
    patches = [
        mock.patch.object(SingleDeviceStrategy, "root_device", property(lambda _: DEVICE)),
        mock.patch.object(CPUAccelerator, "setup_device"),
        mock.patch("torch.optim.adam._device_dtype_check_for_fused"),
        mock.patch(
            "torch.autocast", lambda d, **k: nullcontext() if d == "meta" else autocast(d, **k)
        ),
    ]
    with ExitStack() as stack:
        for each in (*patches, _Constructors(), _Operators()):
            stack.enter_context(each)
        yield DEVICE
