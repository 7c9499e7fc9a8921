-- A circular buffer that is written in order, and read wherever the requests say.
--
-- Addresses count from the start of a frame of SIZE words. A request waits until its word is there, and the last
-- of a frame until all are. Words below request_keep may be overwritten once the request is served.
-- With WHOLE, every request waits until all are. Within a frame, request_keep never falls.
-- With several READERS, the last reads the word requested, and each other one SPACING words before the next.
-- Each has a copy of the memory. The last one's word may lie past the end of the frame, if it is blank.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_ring is
  generic (
    SIZE    : positive;
    DEPTH   : positive range 2 to positive'high;  -- A power of two
    WIDTH   : positive;
    STYLE   : string;
    DEEP    : boolean;
    WHOLE   : boolean := false;
    READERS : positive := 1;
    SPACING : natural := 0
  );
  port (
    clk             : in  std_logic;
    rst             : in  std_logic;
    in_valid        : in  std_logic;
    in_ready        : out std_logic;
    in_data         : in  std_logic_vector(WIDTH - 1 downto 0);
    request_valid   : in  std_logic;
    request_ready   : out std_logic;
    request_address : in  natural range 0 to SIZE - 1 + (READERS - 1) * SPACING;
    request_keep    : in  natural range 0 to SIZE;
    request_last    : in  boolean;
    request_blank   : in  std_logic_vector(0 to READERS - 1) := (others => '0');  -- Gives the padding instead
    padding         : in  std_logic_vector(WIDTH - 1 downto 0) := (others => '0');
    out_valid       : out std_logic;
    out_ready       : in  std_logic;
    out_data        : out std_logic_vector(READERS * WIDTH - 1 downto 0)
  );
end entity fxnn_ring;

architecture rtl of fxnn_ring is
  -- Words are numbered on from frame to frame, and the low bits of a number are its place in the memory.
  subtype number_type is unsigned(ceil_log(SIZE + (READERS - 1) * SPACING + DEPTH + 1) - 1 downto 0);
  type memory_type is array (0 to DEPTH - 1) of std_logic_vector(WIDTH - 1 downto 0);

  function place_of (number : number_type) return natural is
  begin
    return to_integer(number(ceil_log(DEPTH) - 1 downto 0));
  end function place_of;

  constant FIRST_LIMIT  : number_type := to_unsigned(DEPTH, number_type'length);
  constant ADDRESS_BITS : positive    := ceil_log(SIZE + (READERS - 1) * SPACING + 1);
  constant FRAME_BITS   : positive    := ceil_log(DEPTH / SIZE + 2);

  signal next_free         : number_type := (others => '0');
  signal limit             : number_type := FIRST_LIMIT;  -- The first word for which there is no room
  signal frame_limit       : number_type := FIRST_LIMIT;  -- The frame's first word, plus DEPTH
  signal whole_frames      : natural range 0 to DEPTH / SIZE + 1 := 0;
  signal written           : natural range 0 to SIZE - 1         := 0;  -- Of the frame after those
  signal has_room          : std_logic                           := '1';
  signal is_there, offered : std_logic;
  signal can_read          : std_logic;
  signal advance           : std_logic_vector(1 to ring_latency(DEEP) - 1);
  signal padded, held      : std_logic_vector(out_data'range);
  signal wanted            : unsigned(ADDRESS_BITS downto 0)              := (others => '0');
  signal present           : unsigned(FRAME_BITS + ADDRESS_BITS downto 0) := (others => '0');
  signal lacking           : unsigned(present'length downto 0);
begin
  -- A whole frame serves any request. In one subtraction that takes one carry chain, and no logic after it.
  wanted  <= to_logic(request_last or WHOLE) & to_unsigned(request_address, ADDRESS_BITS);
  present <= to_unsigned(whole_frames, FRAME_BITS) & to_unsigned(written, ADDRESS_BITS + 1);
  lacking <= resize(wanted, lacking'length) - present;

  is_there      <= lacking(lacking'high);
  offered       <= request_valid and is_there;
  request_ready <= can_read and is_there;
  in_ready      <= has_room;
  out_data      <= held when DEEP else padded;

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => advance'length
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => offered,
      in_ready  => can_read,
      out_valid => out_valid,
      out_ready => out_ready,
      advance   => advance
    );

  each_reader : for reader in 0 to READERS - 1 generate
    signal ram   : memory_type;
    signal word  : std_logic_vector(WIDTH - 1 downto 0);
    signal blank : std_logic;

    attribute ram_style of ram    : signal is STYLE;
    attribute syn_ramstyle of ram : signal is STYLE;
  begin
    padded((reader + 1) * WIDTH - 1 downto reader * WIDTH) <= padding when blank = '1' else word;

    store : process (clk)
    begin
      if rising_edge(clk) then
        if in_valid = '1' and has_room = '1' then
          ram(place_of(next_free)) <= in_data;
        end if;
        if advance(1) = '1' then
          word  <= ram(place_of(frame_limit - (READERS - 1 - reader) * SPACING + request_address));
          blank <= request_blank(reader);
        end if;
      end if;
    end process store;
  end generate each_reader;

  move : process (clk)
    variable free, new_limit : number_type;
    variable fills, finishes : boolean;
  begin
    if rising_edge(clk) then
      free     := next_free;
      fills    := false;
      finishes := advance(1) = '1' and request_last;
      if in_valid = '1' and has_room = '1' then
        free    := free + 1;
        fills   := written = SIZE - 1;
        written <= next_count(written, SIZE);
      end if;
      next_free <= free;
      has_room  <= to_logic(free /= limit);
      new_limit := frame_limit + choose(request_last, SIZE, request_keep);
      if advance(1) = '1' then
        limit <= new_limit;
      end if;
      if advance(advance'high) = '1' then
        held <= padded;
      end if;
      if finishes then
        frame_limit <= new_limit;
      end if;
      if fills /= finishes then
        whole_frames <= whole_frames + choose(fills, 1, -1);
      end if;
      if rst = '1' then
        next_free    <= (others => '0');
        limit        <= FIRST_LIMIT;
        frame_limit  <= FIRST_LIMIT;
        whole_frames <= 0;
        written      <= 0;
        has_room     <= '1';
      end if;
    end if;
  end process move;
end architecture rtl;
