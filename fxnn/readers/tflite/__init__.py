"""TFLite files: int8, uint8 and float."""
