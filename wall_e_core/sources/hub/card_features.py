"""What only a dataset's card says about its columns, such as their class names."""

from typing import Any

import pyarrow as pa

from wall_e_core.errors import first_line
from wall_e_core.sources.readers.columnar import is_special
from wall_e_core.storage.values import feature_of, with_feature


class CardFeatures:
    """`declared` is the card's list of features. If it can't be used, `notes` gains the reason."""

    def __init__(self, declared: list[Any], notes: list[str]) -> None:
        self._schema = pa.schema([])
        self._features: dict[str, Any] = {}
        if not declared:
            return
        from datasets.info import DatasetInfosDict

        parse = DatasetInfosDict.from_dataset_card_data
        try:
            features = parse({"dataset_info": {"features": declared}})["default"].features
            self._schema = features.arrow_schema
        except Exception as error:  # `datasets` does not validate a card, so a bad one fails in any way.
            notes.append(f"The card's column types can't be used, so class names may be missing: {first_line(error)}")
            return
        self._features = {name: feature for name, feature in features.to_dict().items() if is_special(feature)}

    def added_to(self, table: pa.Table) -> pa.Table:
        """The table with the card's feature on each column that has none, and has the type that it declares."""
        for index, field in enumerate(table.schema):
            feature = self._features.get(field.name)
            if feature and self._schema.field(field.name).type == field.type and not feature_of(field):
                table = table.set_column(index, with_feature(field, feature), table[index])
        return table
