"""What a user tells a listener: its options, folders, patterns and markers, checked once."""
