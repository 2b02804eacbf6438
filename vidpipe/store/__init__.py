"""The on-disk format: manifest, streams, shards and codecs."""
