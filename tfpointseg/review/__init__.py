"""Says where labelled copies need a person's eye. It reads the copies, and needs no model.

`patches` holds a file's points, `grid` sums them up in cells, `doubt` scores the cells and `places` picks the
worst. `file_review` keeps that for each file, and `report` makes one page and one GeoPackage of them all.
"""
