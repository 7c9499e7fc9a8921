-- Holds as much of an image as a sliding window needs, and sends each window tap by tap.
--
-- A pixel takes WORDS beats. For each window position, and each of the GROUPS of its channels, the taps are sent
-- REPEATS times. Taps outside the image give zero, or with PAD_LEAST the least signed value.
-- With PIXELS > 1, so many neighbouring windows of a row are sent side by side. The last may pass the row's end.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_line_buffer is
  generic (
    ROWS        : positive;
    COLUMNS     : positive;
    OUT_ROWS    : positive;
    OUT_COLUMNS : positive;
    KERNEL      : integer_array(0 to 1);  -- Each pair is for rows, then columns
    STRIDE      : integer_array(0 to 1);
    DILATION    : integer_array(0 to 1);
    PAD_BEFORE  : integer_array(0 to 1);
    PAD_LEAST   : boolean := false;
    WORDS       : positive;
    GROUPS      : positive := 1;
    REPEATS     : positive := 1;
    PIXELS      : positive := 1;
    LANES       : positive;
    WIDTH       : positive;
    DEPTH       : positive;  -- A power of two
    STYLE       : string;
    DEEP        : boolean := false;
    LATENCY     : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(LANES * WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(PIXELS * LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_line_buffer;

architecture rtl of fxnn_line_buffer is
  constant ROW_WORDS : positive := COLUMNS * WORDS;
  constant SIZE      : positive := ROWS * ROW_WORDS;
  constant SPACING   : positive := STRIDE(1) * WORDS;  -- From one window to the next
  constant SPREAD    : natural  := (PIXELS - 1) * SPACING;
  constant MOVES     : positive := (OUT_COLUMNS + PIXELS - 1) / PIXELS;  -- In a row

  constant WINDOWS : integer_array(0 to 1) := (1, PIXELS);

  -- The nested loops, innermost first: word, tap column, tap row, repeat, group, window column, window row.
  subtype per_loop is integer_array(0 to 6);
  constant COUNTS : per_loop := (WORDS / GROUPS, KERNEL(1), KERNEL(0), REPEATS, GROUPS, MOVES, OUT_ROWS);

  -- Without padding, no tap lies outside, and nothing has to follow the rows or the columns.
  constant IMAGE : integer_array(0 to 1) := (ROWS, COLUMNS);
  constant REACH : integer_array(0 to 1) := ((OUT_ROWS - 1) * STRIDE(0) + (KERNEL(0) - 1) * DILATION(0) + 1,
                                             (MOVES * PIXELS - 1) * STRIDE(1) + (KERNEL(1) - 1) * DILATION(1) + 1);

  function strides_along (axis : natural) return per_loop is
    variable strides : per_loop := (others => 0);
  begin
    strides(2 - axis) := DILATION(axis);
    strides(6 - axis) := STRIDE(axis) * WINDOWS(axis);
    return strides;
  end function strides_along;

  -- Bit by bit, it takes a few LUTs. Written with `<`, it would take a carry chain, which is slower.
  function is_below (value : unsigned; limit : integer) return std_logic is
    variable below : std_logic := '0';
  begin
    if limit <= 0 or limit >= 2 ** value'length then
      return to_logic(limit > 0);
    end if;
    for place in value'reverse_range loop
      if limit / 2 ** place mod 2 = 1 then
        below := below or not value(place);
      else
        below := below and not value(place);
      end if;
    end loop;
    return below;
  end function is_below;

  signal at_end                       : std_logic_vector(per_loop'range);
  signal advance                      : std_logic_vector(1 to 1);
  signal address                      : unsigned(ceil_log(SIZE + SPREAD + 1) - 1 downto 0);
  signal outside                      : std_logic_vector(0 to PIXELS);  -- The row, and then each window's column
  signal blanks                       : std_logic_vector(0 to PIXELS - 1);
  signal starts_window                : boolean := true;
  signal request_valid, request_ready : std_logic;
  signal request_address              : natural range 0 to SIZE - 1 + SPREAD;
  signal request_keep                 : natural range 0 to SIZE := 0;
  signal request_last                 : boolean := false;
  signal request_blank                : std_logic_vector(blanks'range);
  signal padding                      : std_logic_vector(LANES * WIDTH - 1 downto 0);

  constant IS_ON_TIME : boolean := has_latency("fxnn_line_buffer", LATENCY, ring_latency(DEEP));
begin
  loops : entity work.fxnn_loops
    generic map (
      COUNTS => COUNTS
    )
    port map (
      clk     => clk,
      rst     => rst,
      step    => advance(1),
      moves   => open,
      at_end  => at_end,
      indices => open
    );

  track_address : entity work.fxnn_tracker
    generic map (
      COUNTS  => COUNTS,
      STRIDES => (1, DILATION(1) * WORDS, DILATION(0) * ROW_WORDS, 0, WORDS / GROUPS,
                  PIXELS * SPACING, STRIDE(0) * ROW_WORDS),
      START   => -PAD_BEFORE(0) * ROW_WORDS - PAD_BEFORE(1) * WORDS,
      WIDTH   => address'length
    )
    port map (
      clk    => clk,
      rst    => rst,
      step   => advance(1),
      at_end => at_end,
      value  => address
    );

  each_axis : for axis in 0 to 1 generate
    constant PADDED : boolean := PAD_BEFORE(axis) > 0 or REACH(axis) > IMAGE(axis);

    -- Of the first window's tap. Before the image it has wrapped round.
    signal place : unsigned(ceil_log(larger(REACH(axis), PAD_BEFORE(axis) + IMAGE(axis)) + 1) - 1 downto 0);
  begin
    each_window : for window in 0 to WINDOWS(axis) - 1 generate
      -- The places at which this window's tap enters the image, and leaves it.
      constant FIRST : integer  := -window * STRIDE(axis);
      constant STOP  : integer  := FIRST + IMAGE(axis);
      constant LAP   : positive := 2 ** place'length;

      signal is_inside : std_logic;
    begin
      is_inside <= is_below(place, STOP) or (is_below(place, LAP + STOP) and not is_below(place, LAP + FIRST));
      outside(axis + window) <= to_logic(PADDED) and not is_inside;
    end generate each_window;

    follow : if PADDED generate
      track_place : entity work.fxnn_tracker
        generic map (
          COUNTS  => COUNTS,
          STRIDES => strides_along(axis),
          START   => -PAD_BEFORE(axis),
          WIDTH   => place'length
        )
        port map (
          clk    => clk,
          rst    => rst,
          step   => advance(1),
          at_end => at_end,
          value  => place
        );
    end generate follow;
  end generate each_axis;

  blanks <= outside(1 to PIXELS) or (blanks'range => outside(0));

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => '1',
      in_ready  => open,
      out_valid => request_valid,
      out_ready => request_ready,
      advance   => advance
    );

  request : process (clk)
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        request_blank   <= blanks;
        request_address <= choose(blanks = (blanks'range => '1'), 0, to_integer(address + SPREAD));
        request_last    <= at_end = (at_end'range => '1');
        starts_window   <= at_end(0 to 4) = "11111";
        -- No later window needs a word before this one's first tap, if that lies in the image.
        if starts_window and blanks(0) = '0' then
          request_keep <= to_integer(address);
        elsif request_last then
          request_keep <= 0;
        end if;
      end if;
      if rst = '1' then
        starts_window <= true;
        request_keep  <= 0;
      end if;
    end if;
  end process request;

  each_bit : for place in padding'range generate
    padding(place) <= to_logic(PAD_LEAST and place mod WIDTH = WIDTH - 1);
  end generate each_bit;

  ring : entity work.fxnn_ring
    generic map (
      SIZE    => SIZE,
      DEPTH   => DEPTH,
      WIDTH   => LANES * WIDTH,
      STYLE   => STYLE,
      DEEP    => DEEP,
      READERS => PIXELS,
      SPACING => SPACING
    )
    port map (
      clk             => clk,
      rst             => rst,
      in_valid        => in_valid,
      in_ready        => in_ready,
      in_data         => in_data,
      request_valid   => request_valid,
      request_ready   => request_ready,
      request_address => request_address,
      request_keep    => request_keep,
      request_last    => request_last,
      request_blank   => request_blank,
      padding         => padding,
      out_valid       => out_valid,
      out_ready       => out_ready,
      out_data        => out_data
    );
end architecture rtl;
