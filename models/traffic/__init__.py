"""What shows only in the whole site's traffic: spikes, campaigns and mail proxies."""
