"""A defense's whole loss, and the figures that show how it is doing."""

from keras import ops

from auramask_rt.runtime.looks import load_look
from auramask_rt.train.losses.optional import extra_losses
from auramask_rt.train.losses.terms import field_losses, pair_similarities, paper_loss, past_margin, picture_losses
from auramask_rt.train.networks.imaging import composite, grey
from auramask_rt.train.recipe import DefenseRecipe, FaceRecipe, FrameRecipe
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.target import Target


def finished(recipe: DefenseRecipe, looks: Tensor, answers: Tensor) -> Tensor:
    return composite(looks, answers) if recipe.kind == "face" else answers


class DefenseObjective:
    def __init__(self, recipe: FaceRecipe | FrameRecipe, targets: list[Target]) -> None:
        self._recipe, self._targets = recipe, targets
        self._extra_losses = extra_losses(recipe.aesthetics)
        self._unlinking = recipe.unlinking if recipe.kind == "face" else 0
        self.figures = ("similarity", "ssim", "linked") if self._unlinking else ("similarity", "ssim")

    def __call__(self, answers: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        recipe, looks = self._recipe, batch["looks"]
        outputs = finished(recipe, looks, answers)
        losses = picture_losses(looks, outputs)
        losses |= {name: loss(looks, outputs) for name, loss in self._extra_losses.items()}
        if recipe.kind == "face":
            losses |= field_losses(looks, outputs, answers)
        elif recipe.framing == "aligned" and load_look(recipe.looks[0]).is_grey:
            # Under a grey look `apply` keeps no colour, so no protection may lie in it.
            outputs = ops.stack([grey(outputs)] * 3, axis=-1)
        protection, figures = self._protection(outputs, batch)
        total = protection + sum(weight * losses[name] for name, weight in recipe.aesthetics.weights().items())
        return total, figures | {"ssim": 1 - losses["ssim"]}

    def _protection(self, outputs: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        recipe, total, figures = self._recipe, 0.0, {"similarity": 0.0, "linked": 0.0}
        for number, (target, share) in enumerate(zip(self._targets, recipe.shares(), strict=True)):
            view = batch[f"rows_{number}"], batch[f"columns_{number}"]
            embeddings = target.embed(outputs[share], *view)
            known = batch.get(f"identities_{number}")
            identities = target.embed(batch["images"][share], *view) if known is None else known
            similarities = ops.sum(embeddings * identities, axis=-1)
            if recipe.margin:
                total += past_margin(similarities, recipe.margin)
            else:
                total += paper_loss(recipe.protection, similarities, target.threshold)
            if self._unlinking:
                linked = pair_similarities(embeddings)
                total += self._unlinking * ops.mean(ops.relu(linked))
                figures["linked"] += ops.mean(linked) / len(self._targets)
            figures["similarity"] += ops.mean(similarities) / len(self._targets)
        return total / recipe.groups, figures
