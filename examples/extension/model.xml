<?xml version="1.0"?>
<net name="keep_above" version="11">
  <layers>
    <layer id="0" name="x" type="Parameter" version="opset1">
      <data shape="..." element_type="f32"/>
      <output><port id="0" precision="FP32" names="x"/></output>
    </layer>
    <layer id="1" name="kept" type="KeepAbove" version="example">
      <data threshold="0.9"/>
      <input><port id="0"/></input>
      <output><port id="1" precision="FP32" names="kept"><dim>-1</dim></port></output>
    </layer>
    <layer id="2" name="result" type="Result" version="opset1">
      <input><port id="0"><dim>-1</dim></port></input>
    </layer>
  </layers>
  <edges>
    <edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
    <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/>
  </edges>
</net>
