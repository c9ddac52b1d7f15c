"""DBSCAN and HDBSCAN. The extension does the clustering, and these classes check and keep."""
