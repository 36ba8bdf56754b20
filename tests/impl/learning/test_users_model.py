"""Whatever a module holds, and whatever mode a part is in, is respected or refused by name."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from dppfl import ClippingWarning, DppflError, InputError
from tests.impl.learning.small import digest, linear, plain, points, shards

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def normed():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))


class Holder(nn.Module):
    """A linear model that first calls `act` on itself and the inputs."""

    def __init__(self, act=lambda self, inputs: inputs, **buffers):
        super().__init__()
        self.layer, self.act = linear(), act
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, inputs):
        return self.layer(self.act(self, inputs))


def modes(model):
    return [part.training for part in model.modules()]


def same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "freeze",
    [
        lambda model: model[1].eval(),
        lambda model: model[1].eval().requires_grad_(False),
        lambda model: model.eval()[1].requires_grad_(False),
        lambda model: model.eval()[3].train(),
    ],
    ids=["eval", "frozen", "frozen in a loaded model", "new head"],
)
def test_a_batch_norm_in_eval_keeps_its_statistics_and_every_part_its_mode(freeze):
    freeze(model := normed())
    before = modes(model)
    plain(model, with_={"validation": points(10, 9)})
    assert (model[1].running_mean.tolist(), model[1].running_var.tolist()) == ([0] * 4, [1] * 4)
    assert not model[0].weight.equal(normed()[0].weight)
    assert modes(model) == before


def test_dropout_in_eval_is_off_and_a_model_wholly_in_eval_trains_as_any_other():
    quiet, without = normed(), normed()
    quiet[2].eval()
    without[2] = nn.Identity()
    assert digest(quiet) == digest(without) != digest(normed()) == digest(normed().eval())


def test_a_models_own_train_method_is_obeyed():
    class Pinned(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)
            self[1].eval()
            return self

    plain(model := Pinned(*normed()))
    assert model[1].running_mean.tolist() == [0] * 4


def reloaded(model):
    torch.jit.save(torch.jit.script(model), file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("wrap", [torch.jit.script, reloaded, nn.DataParallel])
def test_a_scripted_or_wrapped_model_trains_as_the_plain_one(wrap):
    wrapped, bare = wrap(normed()), normed()
    for model in (wrapped, bare):
        plain(model, batch_size=2, local_learning_rate=0.01, clients=shards(count=5))
    for ours, theirs in zip(wrapped.state_dict().values(), bare.state_dict().values(), strict=True):
        torch.testing.assert_close(ours, theirs)


def test_batch_norm_never_gets_a_last_batch_of_one_and_other_models_keep_their_batches():
    def sizes(model):
        seen = []
        model.register_forward_pre_hook(lambda m, i: seen.append(len(i[0])) if m.training else None)
        plain(model, shards(count=5), batch_size=2, rounds=1, local_learning_rate=0.01)
        return seen[-3:]

    assert (sizes(normed()), sizes(linear())) == ([2, 3, 2], [2, 2, 1])


def test_parameters_inside_a_reentrant_checkpoint_are_trained():
    class Saving(nn.Sequential):
        def forward(self, inputs):
            return self[1](checkpoint(self[0], inputs.requires_grad_(), use_reentrant=True))

    assert digest(Saving(linear(classes=3), linear())) == digest(
        nn.Sequential(linear(classes=3), linear())
    )


def test_hooks_on_gradients_are_run():
    model = linear()
    model.weight.register_hook(torch.zeros_like)
    model.bias.register_post_accumulate_grad_hook(lambda p: setattr(p, "grad", p.grad * 0))
    plain(model)
    same(model, linear())


def test_a_parametrization_holds_in_the_trained_model():
    model = nn.utils.parametrizations.orthogonal(linear())
    before = model.weight.detach()
    plain(model)
    torch.testing.assert_close(model.weight @ model.weight.T, torch.eye(2))
    assert not model.weight.allclose(before)


def test_gradients_are_handed_back_as_they_came():
    model = linear()
    model.weight.grad = mine = torch.ones(2, 3)
    assert digest(model) == digest(linear())
    assert (model.weight.grad is mine, mine.sum(), model.bias.grad) == (True, 6, None)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_grad_mode_changes_nothing(mode):
    model, expected = linear(), digest()
    with mode():
        assert digest(model) == expected


def test_under_autocast_each_step_sees_the_new_weights():
    with torch.autocast("cpu"):
        cached = digest(batch_size=5)
    with torch.autocast("cpu", cache_enabled=False):
        assert cached == digest(batch_size=5)


def test_inputs_take_the_dtype_of_a_frozen_first_layer():
    class Mixed(nn.Sequential):
        def forward(self, inputs):
            return self[1](self[0](inputs).float())

    model = Mixed(linear(classes=3).bfloat16().requires_grad_(False), linear())
    features = [(model[0](torch.tensor(x).bfloat16()).float(), y) for x, y in shards()]
    plain(model)
    plain(head := linear(), features)
    torch.testing.assert_close(model[1].weight, head.weight, rtol=0, atol=1e-2)


class Remembering(Holder):
    count = 0

    def get_extra_state(self):
        return self.form(self.count)

    def set_extra_state(self, state):
        self.count = int(state)


@pytest.mark.parametrize("form", [int, lambda count: torch.tensor(float(count))])
def test_no_client_sees_what_another_left_in_extra_state_or_a_buffer(form):
    def act(self, inputs):
        if self.training:
            seen.add((self.count, int(self.steps), int(self.twin), float(self.passing)))
            self.count += 1
            self.steps += 1
            self.passing = self.passing + 1
        return inputs

    seen, steps = set(), torch.tensor(0)
    model = Remembering(act, steps=steps, twin=steps)
    model.form = form
    model.register_buffer("passing", torch.zeros(()), persistent=False)
    plain(model, batch_size=10)
    assert seen == {(0, 0, 0, 0), (1, 1, 1, 1)}
    assert model.steps is model.twin is steps


def test_an_expanded_buffer_and_a_sparse_one_outside_the_state_dict_work():
    def act(self, inputs):
        return (self.mixing @ inputs.T).T * self.scale

    model = Holder(act, scale=torch.ones(1).expand(3))
    model.register_buffer("mixing", torch.eye(3).to_sparse(), persistent=False)
    plain(model)
    plain(bare := linear())
    torch.testing.assert_close(model.layer.weight, bare.weight)


def with_(model, **attributes):
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def drift(self, inputs):
    self.teacher.data += self.training
    return inputs


def grow(self, inputs):
    if self.training:
        self.memory = torch.cat([self.memory, inputs[0]])
    return inputs


def hiding_bias():
    model = linear()
    model.register_state_dict_post_hook(lambda _, state, *__: state.__delitem__("bias"))
    return model


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Holder(graph=torch.eye(2).to_sparse()), "graph is sparse_coo.*persistent=False"),
        (lambda: Holder(turns=torch.ones(2, dtype=torch.cdouble)), "turns is complex128"),
        (lambda: linear().to("meta"), "weight is on the meta device"),
        (lambda: with_(Holder(), spare=nn.LazyLinear(2)), "spare.weight is lazy"),
        (lambda: Holder(grow, memory=torch.ones(1)), "memory changes its shape"),
        (
            lambda: with_(Holder(drift), teacher=nn.Parameter(torch.ones(1), False)),
            "the model changes teacher as it runs",
        ),
        (hiding_bias, "bias needs a gradient, but the model's state_dict leaves it out"),
        (lambda: nn.LSTM(3, 2), "returns a tuple"),
    ],
)
def test_what_cannot_be_shared_is_refused_by_name(build, words, tmp_path):
    with pytest.raises(InputError, match=words):
        plain(build(), with_={"out": "run"})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("arguments", [{"batch_size": 1}, {"clients": [*shards(), points(1)]}])
def test_batch_norm_on_one_example_is_named(arguments):
    with pytest.raises(InputError, match="BatchNorm got a batch of one example from client"):
        plain(normed(), **arguments)


def test_a_refused_run_leaves_the_model_as_it_was():
    with pytest.raises(InputError, match="client 4's data"):
        plain(model := normed(), [*shards(), (torch.ones(4, 3), torch.full((4,), 9))])
    same(model, normed())
    assert modes(model) == modes(normed())


def test_a_callback_and_an_interrupted_caller_see_the_shared_model():
    def stop(number, client, update):
        if (number, client) == (2, 1):
            raise KeyboardInterrupt
        return update

    plain(after_one := linear(), rounds=1)
    model, seen = linear(), []
    options = {"transform": stop, "on_round": lambda _: seen.append(copy.deepcopy(model))}
    with pytest.raises(KeyboardInterrupt):
        plain(model, with_=options)
    same(seen[0], after_one)
    same(model, after_one)


def test_a_parameter_that_would_silently_stay_untrained_is_named():
    model = linear()
    model.bias.requires_grad_(False)
    with pytest.raises(InputError, match="bias was unfrozen during the run"):
        plain(model, with_={"on_round": lambda _: model.requires_grad_(True)})
    loss = with_(nn.CrossEntropyLoss(), margin=nn.Parameter(torch.ones(1)))
    with pytest.warns(UserWarning, match="the loss's parameter margin is not trained"):
        plain(with_={"loss": loss})


def test_a_language_model_is_evaluated_in_batches_no_larger_than_it_trains_on():
    model, sizes = nn.Sequential(nn.Embedding(9, 2), nn.Flatten(), nn.Linear(8, 2)), []
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    data = torch.randint(9, (40, 4)), torch.arange(40) % 2
    plain(model, [data] * 3, batch_size=8, with_={"validation": data, "test": data})
    assert max(sizes) == 8


def test_running_out_of_memory_is_one_line():
    with pytest.raises(DppflError, match="ran out of memory for client 0's data: lower batch_size"):
        plain(Holder(lambda self, inputs: torch.empty(2**58)))


def test_a_run_says_when_rounds_failed_or_the_encoding_lost_something():
    def spoil(number, client, update):
        return update if number == 2 else update * torch.nan

    with pytest.warns(
        UserWarning, match="only 1 of 4 rounds.*3 failed with too few clients.*finite"
    ):
        plain(rounds=4, with_={"transform": spoil})
    with pytest.warns(UserWarning, match="this small: lower clip_range"):
        plain(with_={"transform": lambda number, client, update: update * 1e-8})
    with pytest.warns(ClippingWarning, match="raise clip_range"):
        plain(clip_range=1e-3)


def test_parameters_that_share_memory_train_as_tied_ones_or_are_named():
    def pair(tie):
        model = nn.Sequential(linear(classes=3), linear(classes=3), linear())
        model[1].weight = tie(model[0].weight)
        return model

    plain(tied := pair(lambda weight: weight))
    plain(sharing := pair(nn.Parameter))
    torch.testing.assert_close(sharing.state_dict(), tied.state_dict())
    with pytest.raises(InputError, match=r"0\.weight and 1\.weight share their memory"):
        plain(pair(nn.Parameter), local_epochs=0)
