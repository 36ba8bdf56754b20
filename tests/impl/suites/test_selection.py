import sys
from unittest.mock import Mock, patch

import numpy as np
import pytest
import torch

from dppfl.errors import InputError
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.suites import auto, select_backend
from dppfl.suites.backend import Encoding
from dppfl.suites.cpu import CpuBackend
from dppfl_spec import Config
from tests.impl.simulated import KEYS, plan_for, simulate

ENCODING = Encoding(1, 100)


class OnCard(torch.Tensor):
    is_cuda = True


def test_an_unknown_back_end_is_named():
    with pytest.raises(InputError, match="'gpu'"):
        select_backend("gpu")


def test_cuda_without_a_gpu_says_what_to_do(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=r"needs a GPU.*--backend cpu"):
        select_backend("cuda")


def test_auto_moves_to_the_card_with_the_first_cuda_tensor(monkeypatch):
    card = Mock()
    monkeypatch.setattr(auto, "cuda_backend", lambda device: card)
    backend = select_backend("auto")
    assert backend.mask(torch.ones(2), ENCODING, [], [])[0].tolist() == [2, 2]
    assert backend.total([np.ones(2, np.uint32)], 2).tolist() == [1, 1]

    update = torch.ones(2).as_subclass(OnCard)
    assert backend.mask(update, ENCODING, [], []) is card.mask.return_value
    assert backend.commit(bytes(32), bytes(32), 2) is card.commit.return_value
    assert backend.commit_and_sum([], 2) is card.commit_and_sum.return_value
    assert backend.combine([], 2) is card.combine.return_value
    assert backend.total([], 2) is card.total.return_value


def test_auto_warns_when_a_gradient_must_leave_its_card_unmasked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    update = torch.ones(2).as_subclass(OnCard)
    with pytest.warns(UserWarning, match="masking in host memory"):
        masked, _ = select_backend("auto").mask(update, ENCODING, [], [])
    assert masked.tolist() == [2, 2]


def test_auto_falls_back_and_cuda_refuses_where_triton_has_no_c_compiler(monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    card = Mock(**{"combine.side_effect": RuntimeError("Failed to find C compiler.\nMore.")})
    monkeypatch.setitem(sys.modules, "dppfl.suites.cuda.host", Mock(CudaBackend=lambda _: card))
    with pytest.raises(InputError, match=r"\(Failed to find C compiler.\): use --backend cpu"):
        select_backend("cuda")
    with pytest.warns(UserWarning, match="masking in host memory.*C compiler"):
        masked, _ = select_backend("auto").mask(torch.ones(2).as_subclass(OnCard), ENCODING, [], [])
    assert masked.tolist() == [2, 2]


def test_no_update_is_asked_for_without_a_mask_even_when_a_round_is_played_again():
    config = Config.create(clients=3, parameters=4)
    simulation = simulate(EmbeddedLedger.in_memory(KEYS), config)
    with patch.object(CpuBackend, "mask", autospec=True, side_effect=CpuBackend.mask) as mask:
        first, again = (simulation.run_round(plan_for(config)) for _ in range(2))
    assert first.clipped == again.clipped
    assert [bool(plus) for (_, _, _, plus, _), _ in mask.call_args_list] == [True] * 6
