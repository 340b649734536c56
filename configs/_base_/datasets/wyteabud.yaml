# TSF-Net's own set: 717 photos of 3604x4986, labelled with Make Sense.
folder: data/wyteabud
ratios: {train: 8, val: 2}
