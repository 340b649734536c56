train: images/train
val: images/val
names: [synthetic bud]
