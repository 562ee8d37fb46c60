"""Lai, Fan and Meng, "Scan and Join Optimization by Exploiting Internal Parallelism of Flash-Based SSDs"."""
