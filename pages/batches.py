from wall_e_core.ui import needs, text
from wall_e_core.ui.sections import batches

run = needs.tokens()

batches.controls(run)
loader = batches.loader_for(run)
index, epoch = batches.stepper(loader)
batch = loader.batch(index, epoch)

batches.problems(batch.problems)
for notice in batch.notes:
    text.note(notice)
batches.column_fate(loader, batch)
batches.three_steps(loader, batch)
batches.one_step(loader, index, epoch)
batches.padding_planner(loader, epoch)
