"""Let a model take a pass's decisions, and keep them: for replay, and for training."""

from repro.decisions.advisor import Advisor
from repro.decisions.log_reader import read_log
from repro.decisions.log_replay import LogReplay
from repro.decisions.onnx_model import OnnxModel
from repro.decisions.policy import PolicyFactory, model_option
from repro.decisions.policy_process import PolicyProcess
from repro.decisions.run_log import log_reward, logging_to
from repro.decisions.tensors import TensorSpec

__all__ = [
    "Advisor",
    "LogReplay",
    "OnnxModel",
    "PolicyFactory",
    "PolicyProcess",
    "TensorSpec",
    "log_reward",
    "logging_to",
    "model_option",
    "read_log",
]
