from wall_e_core.errors import WallEError
from wall_e_core.ui import needs, text
from wall_e_core.ui.sections import explore, rows

run = needs.rows()
view = rows.current_view()

explore.controls(run, view)
try:
    explore.table_and_case(run, view)
except WallEError as error:
    # A step may have removed the column that a filter names. The charts still work.
    text.error(error)
explore.column_charts(run, view)
explore.sql_box(run)
