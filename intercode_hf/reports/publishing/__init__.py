"""Publishing to the Hub. Results, datasets and the metric each become an `Upload`, which goes there or to a folder."""
