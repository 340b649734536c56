"""A look for leaks before the first step."""

from pathlib import Path

from mmengine.dist import master_only
from mmengine.hooks import Hook

from teabud_mm.annotations.leaks import find_leaks
from teabud_mm.engine.runner import TeabudRunner
from teabud_mm.registry import HOOKS


@HOOKS.register_module()
class LeakHook(Hook):
    """Warns when val shows pixels of train. It reads the image cache, so it decodes nothing.

    Args:
        crops_up_to: In a set of more images, only copies of whole pictures are looked for.
    """

    def __init__(self, crops_up_to: int = 1000) -> None:
        self.crops_up_to = crops_up_to

    @master_only
    def before_train(self, runner: TeabudRunner) -> None:
        if runner.val_loop is None:
            return
        datasets = (runner.train_dataloader.dataset, runner.val_dataloader.dataset)
        places = [(dataset, index) for dataset in datasets for index in range(len(dataset))]
        paths = [
            [Path(dataset.get_data_info(index)["img_path"]) for index in range(len(dataset))]
            for dataset in datasets
        ]
        leaks = find_leaks(
            dict(train=paths[0], val=paths[1]),
            crops=len(places) <= self.crops_up_to,
            load=lambda number: places[number][0].load(places[number][1])["img"],
        ).leaks
        leaked = len({leak.image for leak in leaks})
        runner.report_context["leaked_val_images"] = leaked
        if leaked:
            runner.logger.warning(
                f"Val leaks: {leaked} of its {len(paths[1])} images show pixels that train has "
                f"too, which inflates every score. {leaks[0].image} is one ({leaks[0].kind} of "
                f"{leaks[0].partner}). `teabud check` lists them and `teabud split` cures it."
            )
