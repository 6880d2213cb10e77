"""Let a model take a pass's decisions, and keep them: for replay, and for training."""

from repro.decisions.advisor import Advisor
from repro.decisions.policies.log_replay import LogReplay
from repro.decisions.policies.onnx_model import OnnxModel
from repro.decisions.policies.process import PolicyProcess
from repro.decisions.policy import PolicyFactory, model_option
from repro.decisions.tensors import TensorSpec
from repro.decisions.training_log.reader import read_log
from repro.decisions.training_log.writer import log_reward, logging_to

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
