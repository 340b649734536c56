from teabud_mm.deploy.rknn.log import error_lines, read_layers, summarise

LOG = """\
D RKNN: [10:29:38.604]        Network Layer Information Table
D RKNN: [10:29:38.604] ID OpType DataType Target InputShape OutputShape Cycles(DDR/NPU/Total) RW(KB)
D RKNN: [10:29:38.604] 0  InputOperator INT8 CPU \\ (1,3,64,64) 0/0/0 0 InputOperator:x
D RKNN: [10:29:38.604] 1  Conv  FLOAT16 NPU (1,3,64,64),(16) (1,16,32,32) 120/900/900 12 Conv:/a
D RKNN: [10:29:38.604] 2  Conv  INT8    NPU (1,16,32,32) (1,8,32,32) 500/100/500 30 Conv:/b
D RKNN: [10:29:38.604] 3  Div   INT8    CPU (1,8,32,32) (1,8,32,32) 0/0/0 8 Div:/c
\x1b[1;31mE\x1b[0m build: failed
I Quantizing: 100%E RKNN: [10:29:38.678] REGTASK: The bit width of field value exceeds the limit
Export done
"""


def test_a_hand_worked_table():
    assert summarise(read_layers(LOG)) == dict(
        ops=4, cpu_ops=1, cpu_op_names=["Div:/c"], float16_ops=1, npu_cycles=1400, npu_rw_kb=50
    )
    assert [line[:7] for line in error_lines(LOG)] == ["E build", "E RKNN:"]
