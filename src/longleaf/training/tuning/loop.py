"""The one training loop. Strategies differ only in the schedule that it is given."""

import copy
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from longleaf.balance import Schedule
from longleaf.collection import PixelCache
from longleaf.collection.photos.views import Views
from longleaf.encoding import ranks
from longleaf.encoding.device import copy_to, gradient_scaler, inference_batch_size, mixed_precision, to_device
from longleaf.encoding.encoder import view_weights
from longleaf.encoding.precision import answering_precision
from longleaf.errors import InputError, first_line
from longleaf.estimators.losses import Loss, check_finite, prior_of
from longleaf.estimators.sampling import places_in_class
from longleaf.evaluation.metrics import macro_f1
from longleaf.evaluation.results import CurvePoint
from longleaf.parallel import WORKERS, map_ahead
from longleaf.progress import bar
from longleaf.recipes import Recipe
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.events import Callback, Event, tell
from longleaf.training.tuning.augment import AUGMENTATIONS, resized
from longleaf.training.tuning.first_rank import SHARE_OF_STEPS, by_taxon
from longleaf.training.tuning.network import Network, make_optimiser, set_rates, training_mode


@dataclass
class Curve:
    """The learning curve, and the time spent on validating for it."""

    classes: int
    points: list[CurvePoint] = field(default_factory=list)
    validation_seconds: float = 0.0

    def add(self, photos_seen: int, loss: float, targets: np.ndarray, predict: Callable[[], np.ndarray]) -> CurvePoint:
        """Record a point, with scores if there are validation photos."""
        point = CurvePoint(photos_seen=photos_seen, loss=loss, macro_f1=None, accuracy=None)
        if len(targets):
            started = time.perf_counter()
            predictions = predict()
            self.validation_seconds += time.perf_counter() - started
            point["macro_f1"] = macro_f1(targets, predictions, self.classes)
            point["accuracy"] = float((targets == predictions).mean())
        self.points.append(point)
        return point


@dataclass(frozen=True)
class Photos:
    """Rows of a pixel cache, each with its class."""

    cache: PixelCache
    rows: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, per_class: int) -> "Photos":
        chosen = places_in_class(self.targets) < per_class
        return Photos(self.cache, self.rows[chosen], self.targets[chosen])

    def own_pixels(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """For each batch of indices, the pixels of this process's part of it."""
        parts = (self.rows[ranks.own_part(batch)[0]] for batch in batches)
        return map_ahead(lambda rows: np.stack([self._main_view(row) for row in rows]), parts, ahead=WORKERS)

    def _main_view(self, row: int) -> np.ndarray:
        views = self.cache.pixels(row)
        if views.shape[1] != views.shape[2]:  # a batch needs squares
            views = Views(self.cache.views.patches_a_side * self.cache.views.patch).of(Image.fromarray(views[0]))
        if len(views) == 1:
            return views[0]
        return views[int(view_weights(to_device(views.copy(), torch.device("cpu")), self.cache.views.size).argmax())]


@dataclass
class _Progress:
    step: int = 0
    seen: int = 0
    losses: list[Tensor] = field(default_factory=list)  # since the curve's last point
    best_score: float = -1.0
    best_weights: dict[str, Tensor] | None = None


class _MixedPrecision(nn.Module):
    """The backbone in the device's fastest precision, and the head in full."""

    def __init__(self, network: Network, *, compiled: bool) -> None:
        super().__init__()
        self.network = network
        self.features = torch.compile(network.features) if compiled else network.features

    def forward(self, pixels: Tensor) -> Tensor:
        try:
            with mixed_precision(pixels.device):
                features = self.features(pixels)
        except torch._dynamo.exc.TorchDynamoException as error:
            raise InputError(f"torch.compile failed, so set compile = false: {first_line(error)}") from error
        return self.network.classify(features.float())


class Tuner:
    """Trains a network on a schedule. A step's randomness comes from its number, so resuming changes nothing."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        schedule: Schedule,
        train: Photos,
        val: Photos,
        curve: Curve,
        callback: Callback | None,
        loss: Loss,
        taxa: np.ndarray | None,
    ) -> None:
        self.callback, self.device = callback, network.device
        self.network, self.recipe, self.schedule, self.train, self.curve = network, recipe, schedule, train, curve
        self.val = val.sample(recipe.curve_photos) if recipe.curve_photos and recipe.keep == "last" else val
        self.size, self.steps = round(recipe.image_size * recipe.tuning_scale), schedule.steps(recipe.batch_size)
        self.loss, self.prior = loss, prior_of(schedule.seen_per_class).to(network.device)
        self.first_loss = self.loss if taxa is None else by_taxon(self.loss, torch.from_numpy(taxa).to(network.device))
        self.optimiser, self.progress = make_optimiser(network, recipe), _Progress()
        self.scaler = gradient_scaler(self.device)

    def run(self, checkpoint: Checkpoint) -> None:
        """Train, and then move the weights back towards the pretrained ones, as far as `tuning_kept` says."""
        tuned = self.optimiser.param_groups[0]["params"] if self.recipe.tuning_kept < 1 else []
        # Matrices in half precision, which keeps `accurate` under 4 GB. Scales may be too small for it.
        pretrained = [p.detach().half() if p.ndim > 1 else p.detach().clone() for p in tuned]
        self._restore(checkpoint)
        with nullcontext() if self.recipe.compile else self.network.quick_trunk():
            self._train(checkpoint)
        if self.progress.best_weights:
            self.network.load_state_dict(self.progress.best_weights, strict=False)
        for parameter, start in zip(tuned, pretrained, strict=True):
            parameter.data.lerp_(start.float(), 1 - self.recipe.tuning_kept)
        self.network.eval()

    def _train(self, checkpoint: Checkpoint) -> None:
        training_mode(self.network)
        replica = ranks.replicated(_MixedPrecision(self.network, compiled=self.recipe.compile))
        pass_ends = set(itertools.accumulate(self.schedule.sizes))
        batches, ahead = itertools.tee(itertools.islice(self._batches(), self.progress.step, None))
        pixel_batches = self.train.own_pixels(ahead)
        with bar("Training", self.schedule.photos_seen, done=self.progress.seen) as advance:
            for batch, pixels in zip(batches, pixel_batches, strict=True):
                self._step(replica, batch, pixels)
                advance(len(batch))
                seen, finished = self.progress.seen, self.progress.step == self.steps
                if self.recipe.validate_every == "pass":
                    validate = seen in pass_ends
                else:
                    validate = finished or seen % len(self.train) < len(batch)
                if validate:
                    self._validate()
                if finished or checkpoint.due():
                    self._save(checkpoint)

    def _batches(self) -> Iterator[np.ndarray]:
        """Batches of near-equal size, so that no pass ends on a noisy few photos."""
        for indices in self.schedule:
            yield from np.array_split(indices, math.ceil(len(indices) / self.recipe.batch_size))

    def _step(self, replica: nn.Module, batch: np.ndarray, pixels: np.ndarray) -> None:
        own, weight = ranks.own_part(batch)
        inputs = to_device(pixels, self.device)
        targets = copy_to(self.train.targets[own], self.device)
        if len(own) == 1:  # batch norm needs two photos, so show two views of it
            inputs, targets = inputs.repeat(2, 1, 1, 1), targets.repeat(2)
        rng = np.random.default_rng([self.recipe.seed, self.progress.step, ranks.rank()])
        inputs = AUGMENTATIONS[self.recipe.augmentation](inputs, self.size, rng)
        torch.manual_seed(int(rng.integers(2**62)))  # for dropout
        loss_of = self.first_loss if self.progress.step < SHARE_OF_STEPS * self.steps else self.loss
        loss = weight * loss_of(replica(inputs), targets, self.prior).mean()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        if self.recipe.clip_norm:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.clip_norm)
        set_rates(self.optimiser, self.recipe, self.progress.step, self.steps)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        if self.progress.step % 20 == 0:  # looking at the loss makes a GPU wait
            check_finite(loss)
        self.progress.losses.append(loss.detach())
        self.progress.step += 1
        self.progress.seen += len(batch)

    def _validate(self) -> None:
        ranks.share_statistics(self.network)
        loss = check_finite(ranks.mean(torch.stack(self.progress.losses).mean()))
        targets = np.empty(0, int) if self.recipe.validate_every == "never" else self.val.targets
        point = self.curve.add(self.progress.seen, loss, targets, self._validation_predictions)
        score = point["macro_f1"]
        event = Event(stage="tuning", photos_seen=self.progress.seen, loss=loss)
        tell(self.callback, event, {"macro_f1": score, "accuracy": point["accuracy"]})
        if self.recipe.keep == "best" and score is not None and score >= self.progress.best_score:
            self.progress.best_score = score
            self.progress.best_weights = copy.deepcopy(self.network.changing_state())
        self.progress.losses.clear()
        training_mode(self.network)

    @torch.no_grad()
    def _validation_predictions(self) -> np.ndarray:
        device, predictions = self.network.eval().device, np.empty(len(self.val), int)
        step = inference_batch_size(device) * ranks.count()
        batches = np.split(np.arange(len(self.val)), range(step, len(self.val), step))
        for batch, pixels in zip(batches, self.val.own_pixels(batches), strict=True):
            with answering_precision(self.network.backbone, device):
                features = self.network.features(resized(to_device(pixels, device), self.size))
            logits = self.network.classify(ranks.gathered(features.float(), len(batch)))
            predictions[batch] = logits.argmax(1).cpu().numpy()
        return predictions

    def _save(self, checkpoint: Checkpoint) -> None:
        weights = {"network": self.network.changing_state(), "optimiser": self.optimiser.state_dict()}
        weights["scaler"] = self.scaler.state_dict()
        checkpoint.save("tuning", weights | {"progress": vars(self.progress), "curve": vars(self.curve)})

    def _restore(self, checkpoint: Checkpoint) -> None:
        if state := checkpoint.load("tuning"):
            self.network.load_state_dict(state["network"], strict=False)
            self.optimiser.load_state_dict(state["optimiser"])
            if state.get("scaler"):  # only a run in float16 has one
                self.scaler.load_state_dict(state["scaler"])
            self.progress = _Progress(**state["progress"])
            self.progress.losses = [loss.to(self.device) for loss in self.progress.losses]
            vars(self.curve).update(state["curve"])
