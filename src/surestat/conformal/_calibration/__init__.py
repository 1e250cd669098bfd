"""From any fitted model to exact sets, by ranking a new row among rows that the model never saw.

The training rows are split at random into fitting rows, from which the model is learned, and scored
rows. Given the fitting rows, the scored rows and a new row are exchangeable, and every step here
treats them alike (Papadopoulos, Proedrou, Vovk and Gammerman, 2002; Lei and others, 2018).
"""
