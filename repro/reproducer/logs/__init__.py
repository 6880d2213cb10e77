"""Take reproducers out of logs."""
