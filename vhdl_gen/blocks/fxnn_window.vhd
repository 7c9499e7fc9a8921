-- Takes a pixel in each cycle, and sends whole windows: tap after tap in one beat.
-- It walks the padded image, and supplies the zeros around it itself.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_window is
  generic (
    ROWS       : positive;
    COLUMNS    : positive;
    KERNEL     : integer_array(0 to 1);  -- Each pair is for rows, then columns
    STRIDE     : integer_array(0 to 1);
    DILATION   : integer_array(0 to 1);
    PAD_BEFORE : integer_array(0 to 1);
    PAD_AFTER  : integer_array(0 to 1);
    WIDTH      : positive;  -- Of a pixel
    LEAST_OF   : natural := 0;  -- Pads with the least signed values of so many bits, in place of zeros
    STYLE      : string := "auto";
    LATENCY    : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(KERNEL(0) * KERNEL(1) * WIDTH - 1 downto 0)
  );
end entity fxnn_window;

architecture rtl of fxnn_window is
  constant ALL_ROWS     : positive := PAD_BEFORE(0) + ROWS + PAD_AFTER(0);
  constant ALL_COLUMNS  : positive := PAD_BEFORE(1) + COLUMNS + PAD_AFTER(1);
  constant SPAN_ROWS    : positive := (KERNEL(0) - 1) * DILATION(0) + 1;
  constant SPAN_COLUMNS : positive := (KERNEL(1) - 1) * DILATION(1) + 1;

  -- One column of the window's rows, the top one lowest.
  subtype strip_type is std_logic_vector(SPAN_ROWS * WIDTH - 1 downto 0);
  type strip_array is array (0 to SPAN_COLUMNS - 1) of strip_type;

  function next_is_inside (place, before, length, total : natural) return boolean is
  begin
    if place = total - 1 then
      return before = 0;
    end if;
    return place >= larger(before - 1, 0) and place < before + length - 1;
  end function next_is_inside;

  signal row                           : natural range 0 to ALL_ROWS - 1    := 0;
  signal column, strip_column          : natural range 0 to ALL_COLUMNS - 1 := 0;
  signal rows_to_go                    : natural range 0 to ALL_ROWS + STRIDE(0)    := SPAN_ROWS - 1;
  signal columns_to_go                 : natural range 0 to ALL_COLUMNS + STRIDE(1) := SPAN_COLUMNS - 1;
  signal row_inside                    : boolean := PAD_BEFORE(0) = 0;
  signal column_inside                 : boolean := PAD_BEFORE(1) = 0;
  signal in_image, offered, has_room   : std_logic;
  signal advance                       : std_logic_vector(1 to 2);
  signal pixel, padding                : std_logic_vector(WIDTH - 1 downto 0);
  signal strip                         : strip_type;
  signal strips                        : strip_array;
  signal completes, complete           : std_logic := '0';
  signal shifted_valid, shifted_ready  : std_logic;

  constant IS_ON_TIME : boolean := has_latency("fxnn_window", LATENCY, advance'length);
begin
  in_image      <= to_logic(row_inside and column_inside);
  offered       <= in_valid or not in_image;
  in_ready      <= has_room and in_image;
  out_valid     <= shifted_valid and complete;
  shifted_ready <= out_ready or not complete;

  each_bit : for place in padding'range generate
    padding(place) <= to_logic(LEAST_OF > 0 and (place + 1) mod larger(LEAST_OF, 1) = 0);
  end generate each_bit;

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 2
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => offered,
      in_ready  => has_room,
      out_valid => shifted_valid,
      out_ready => shifted_ready,
      advance   => advance
    );

  walk : process (clk)
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        pixel         <= (in_data and (in_data'range => in_image)) or (padding and (padding'range => not in_image));
        strip_column  <= column;
        completes     <= to_logic(rows_to_go = 0 and columns_to_go = 0);
        column        <= next_count(column, ALL_COLUMNS);
        column_inside <= next_is_inside(column, PAD_BEFORE(1), COLUMNS, ALL_COLUMNS);
        columns_to_go <= choose(columns_to_go = 0, STRIDE(1), columns_to_go) - 1;
        if column = ALL_COLUMNS - 1 then
          row           <= next_count(row, ALL_ROWS);
          row_inside    <= next_is_inside(row, PAD_BEFORE(0), ROWS, ALL_ROWS);
          columns_to_go <= SPAN_COLUMNS - 1;
          rows_to_go    <= choose(row = ALL_ROWS - 1, SPAN_ROWS, choose(rows_to_go = 0, STRIDE(0), rows_to_go)) - 1;
        end if;
      end if;
      if advance(2) = '1' then
        for place in 1 to SPAN_COLUMNS - 1 loop
          strips(place - 1) <= strips(place);
        end loop;
        strips(SPAN_COLUMNS - 1) <= strip;
        complete                 <= completes;
      end if;
      if rst = '1' then
        row           <= 0;
        column        <= 0;
        row_inside    <= PAD_BEFORE(0) = 0;
        column_inside <= PAD_BEFORE(1) = 0;
        rows_to_go    <= SPAN_ROWS - 1;
        columns_to_go <= SPAN_COLUMNS - 1;
      end if;
    end if;
  end process walk;

  one_row : if SPAN_ROWS = 1 generate
    strip <= pixel;
  end generate one_row;

  -- A column is written a stage after it is read, so this needs ALL_COLUMNS > 1.
  several_rows : if SPAN_ROWS > 1 generate
    subtype above_type is std_logic_vector((SPAN_ROWS - 1) * WIDTH - 1 downto 0);
    type line_memory is array (0 to ALL_COLUMNS - 1) of above_type;

    signal lines : line_memory;
    signal above : above_type;
    attribute ram_style of lines    : signal is STYLE;
    attribute syn_ramstyle of lines : signal is STYLE;
  begin
    strip <= pixel & above;

    remember : process (clk)
    begin
      if rising_edge(clk) then
        if advance(1) = '1' then
          above <= lines(column);
        end if;
        if advance(2) = '1' then
          lines(strip_column) <= strip(strip'high downto WIDTH);
        end if;
      end if;
    end process remember;
  end generate several_rows;

  each_tap : for tap in 0 to KERNEL(0) * KERNEL(1) - 1 generate
    constant LOW : natural := tap / KERNEL(1) * DILATION(0) * WIDTH;
  begin
    out_data((tap + 1) * WIDTH - 1 downto tap * WIDTH) <=
      strips(tap mod KERNEL(1) * DILATION(1))(LOW + WIDTH - 1 downto LOW);
  end generate each_tap;
end architecture rtl;
