"""The collator for packed examples. An export's script carries its source, so it needs nothing of ours."""


def collate_packed(rows: list[dict[str, list[int]]]) -> dict[str, object]:
    """Join a batch into one row. Its position_ids show attention where each example starts."""
    import torch

    names = [name for name in rows[0] if name != "seq_lengths"]
    return {name: torch.cat([torch.as_tensor(row[name]) for row in rows])[None] for name in names}
