// Sends random samples through the design under random stalls, and compares each answer with the C model's.

module checker_tb;
  import digits_dpi_pkg::*;

  localparam int SAMPLES = 200;

  logic clk = 0, resetn = 0;
  logic in_valid = 0, in_last = 0, out_ready = 0;
  logic in_ready, out_valid;
  logic [7:0] in_data = 0;
  logic [15:0] out_data;

  longint inputs[DIGITS_INPUT_SIZE], outputs[DIGITS_OUTPUT_SIZE];
  longint expected[$];
  int sent = 0, received = 0;

  always #5 clk = !clk;

  digits_top #(.MEMORY_FOLDER("rtl/")) network (
    .aclk(clk), .aresetn(resetn),
    .s_axis_tvalid(in_valid), .s_axis_tready(in_ready), .s_axis_tdata(in_data), .s_axis_tlast(in_last),
    .s_axis_misframed(),
    .m_axis_tvalid(out_valid), .m_axis_tready(out_ready), .m_axis_tdata(out_data), .m_axis_tlast()
  );

  always @(posedge clk) begin : send
    automatic int place = sent % DIGITS_INPUT_SIZE;
    resetn <= 1;
    if (in_ready) in_valid <= 0;
    if (resetn && (in_ready || !in_valid) && $urandom_range(3) != 0) begin
      if (place == 0) begin
        foreach (inputs[i]) inputs[i] = longint'($urandom_range(128));
        digits_dpi_run(inputs, outputs);
        foreach (outputs[i]) expected.push_back(outputs[i]);
      end
      in_valid <= 1;
      in_data  <= 8'(inputs[place]);
      in_last  <= place == DIGITS_INPUT_SIZE - 1;
      sent     <= sent + 1;
    end
  end

  always @(posedge clk) begin : check
    out_ready <= $urandom_range(3) != 0;
    if (out_valid && out_ready) begin
      automatic longint wanted = expected.pop_front();
      if (longint'(out_data) != wanted) $fatal(1, "Value %0d is %0d, where the C model has %0d.", received, out_data, wanted);
      received <= received + 1;
    end
    if (received == SAMPLES * DIGITS_OUTPUT_SIZE) begin
      $display("All %0d samples equal the C model's.", SAMPLES);
      $finish;
    end
  end
endmodule
