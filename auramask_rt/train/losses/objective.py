"""A defense's whole loss, and the figures that show how it is doing."""

from keras import ops

from auramask_rt.runtime.defenses.keys import key_direction
from auramask_rt.runtime.looks import load_look
from auramask_rt.train.losses.optional import extra_losses
from auramask_rt.train.losses.terms import field_losses, pair_similarities, paper_loss, past_margin, picture_losses
from auramask_rt.train.networks.imaging import composite, grey, inner_face, recolour, with_margins
from auramask_rt.train.recipe import AnyFaceRecipe, AnyRecipe, FaceRecipe, Share
from auramask_rt.train.targets.onnx_operators import Tensor
from auramask_rt.train.targets.target import Target

# Beside `unlinking`, the weight of moving the encoder's own embedding toward the key's direction.
AIMING = 0.5


def finished(recipe: AnyRecipe, references: Tensor, outputs: Tensor) -> Tensor:
    """Return the protected pictures: a face defense's fields on the crops, or a frame defense's own outputs."""
    return composite(references, outputs) if isinstance(recipe, AnyFaceRecipe) else outputs


class DefenseObjective:
    """The protection loss against each target, plus the recipe's aesthetic losses."""

    def __init__(self, recipe: AnyRecipe, targets: list[Target]) -> None:
        self._recipe, self._targets = recipe, targets
        self._extra_losses = extra_losses(recipe.aesthetics)
        self._unlinking = recipe.unlinking if isinstance(recipe, AnyFaceRecipe) else 0
        self.figures = ("similarity", "ssim", "linked") if self._unlinking else ("similarity", "ssim")

    def __call__(self, outputs: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        recipe, references = self._recipe, batch["references"]
        clean, whole = batch["images"][..., :3], references
        # Nothing else is changed, so the work on the rest of the crop can be spared.
        if inner_only := isinstance(recipe, FaceRecipe):
            references, outputs = inner_face(references), inner_face(outputs)
        protected = finished(recipe, references, outputs)
        losses = picture_losses(references, protected)
        losses |= {name: loss(references, protected) for name, loss in self._extra_losses.items()}
        if isinstance(recipe, AnyFaceRecipe):
            losses |= field_losses(references, protected, outputs)
            protected = whole + with_margins(protected - references) if inner_only else protected
            protected = recolour(protected, batch["looks"])
        elif recipe.framing == "aligned" and load_look(recipe.looks[0]).is_grey:
            # Under a grey look `apply` keeps no colour, so no protection may lie in it.
            protected = ops.stack([grey(protected)] * 3, axis=-1)
        # The network itself adds the loss on its variables' size.
        total = sum(weight * losses[name] for name, weight in recipe.aesthetics.weights().items() if name != "size")
        figures = {"ssim": 1 - losses["ssim"], "similarity": 0.0, "linked": 0.0}
        shares = recipe.shares()
        for number, share in enumerate(shares):
            loss, means = self._protection(number, share, clean, protected, batch)
            total += share.weight * loss
            for name, mean in means.items():
                figures[name] += mean * share.weight / sum(each.weight for each in shares)
        return total, figures

    def _protection(
        self, number: int, share: Share, clean: Tensor, protected: Tensor, batch: dict[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        recipe, target, repeats = self._recipe, self._targets[number], 2 if self._unlinking else 1
        clean, protected, views = (
            clean[share.pictures][::repeats],
            protected[share.pictures],
            batch.get(f"views_{number}"),
        )
        if views is None:
            identities, embeddings = target.embed_whole(clean), target.embed_whole(protected)
        else:
            identities, embeddings = target.embed(clean, views[::repeats]), target.embed(protected, views)
        identities = ops.stop_gradient(ops.repeat(identities, repeats, axis=0))
        similarities = ops.sum(embeddings * identities, axis=-1)
        means = {"similarity": ops.mean(similarities)}
        if recipe.margin:
            loss = past_margin(similarities, recipe.margin)
        else:
            loss = paper_loss(recipe.protection, similarities, target.threshold)
        if self._unlinking:
            linked = pair_similarities(embeddings)
            loss += self._unlinking * ops.mean(ops.relu(linked))
            means["linked"] = ops.mean(linked)
        if self._unlinking and isinstance(recipe, FaceRecipe) and share.target == recipe.encoder:
            aims = key_direction(ops, batch["keys"][share.pictures] * 2 - 1, identities)
            loss -= self._unlinking * AIMING * ops.mean(ops.sum(embeddings * aims, axis=-1))
        return loss, means
