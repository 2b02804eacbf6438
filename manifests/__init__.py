"""Dataset cards, installed as `vidpipe.manifests`."""
