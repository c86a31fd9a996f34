"""The code behind tools/setup, tools/lab, tools/test and tools/demo."""
