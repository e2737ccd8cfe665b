"""What is particular to the released Open-Sora 2.0: its video autoencoder, and its checkpoint files."""
