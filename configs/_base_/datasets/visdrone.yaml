# VisDrone2019-DET, unpacked as it is distributed: ten classes, and a folder for each split.
folder: data/visdrone
