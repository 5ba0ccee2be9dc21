"""What the rows say: sensitive values, passages shared with a benchmark, doubtful labels and topics."""
